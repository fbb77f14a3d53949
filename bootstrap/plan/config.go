package plan

import (
	"cmp"
	"context"
	"errors"
	"net/netip"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/wiring"
)

// Choice is the config that a node is to run.
type Choice struct {
	// Bundle is nil if no config passed, or if a URL was taken on trust.
	Bundle *bundle.Bundle
	Config status.Config
	// Generated says that the config is the one that only keeps the node reachable.
	Generated bool
	// Uplink is the address from which config_url was reached, if it was.
	Uplink netip.Addr
	Shortfall
}

// Shortfall is what kept a node from a better config.
type Shortfall struct {
	// URLFailed says that config_url was tried and gave no config that passed.
	URLFailed bool
	// ServerDown says that it gave nothing to check.
	ServerDown bool
	// Problems say why each better config was passed over.
	Problems diag.List
}

// Choose returns the first config that passes every check.
func (m *Machine) Choose(ctx context.Context, id *Identity) Choice {
	var short Shortfall
	for _, offer := range []struct {
		source status.ConfigSource
		name   string
		make   func(context.Context, *Identity) (*Choice, error)
		// loss is how bad it is to pass the offer over.
		loss diag.Severity
	}{
		{status.FromConfigDisk, "the config disk", m.fromDisk, diag.Error},
		{status.FromCache, "the cached copy of config_url", m.fromPinnedCache, diag.Warning},
		{status.FromURL, "config_url", m.fromURL, diag.Error},
		{status.FromCache, "the last validated config", m.fromCache, diag.Error},
		{status.FromDefault, "the image's default config", m.fromImage, diag.Error},
		{status.FromDefault, "the generated config", m.generated, diag.Error},
	} {
		choice, err := offer.make(ctx, id)
		if err == nil && choice != nil && choice.Bundle != nil {
			err = m.Validator.Validate(ctx, choice.Bundle)
		}
		if err != nil {
			problem := passedOver(offer.name, offer.loss, err)
			short.Problems = append(short.Problems, problem)
			if offer.source == status.FromURL {
				short.URLFailed, short.ServerDown = true, problem.Code == fetch.CodeFailed
			}
		} else if choice != nil {
			short.Problems = append(short.Problems, choice.Problems...)
			choice.Config.Source, choice.Shortfall = offer.source, short
			return *choice
		}
	}
	return Choice{Shortfall: short}
}

// NotFetched is the note on a URL that was taken on trust.
func NotFetched(what string) diag.Problem {
	return diag.Problem{Code: code.NotFetched, Severity: diag.Info, Message: what + " was not tried", Hint: "--fetch tries it"}
}

func passedOver(name string, loss diag.Severity, err error) diag.Problem {
	problem := diag.Errorf(bundle.CodeInvalid, "%v", err)
	errors.As(err, &problem)
	problem.Severity, problem.Message = loss, "cannot use "+name+": "+problem.Message
	return problem
}

func (m *Machine) fromDisk(_ context.Context, id *Identity) (*Choice, error) {
	if len(m.ConfigDisks) == 0 {
		return nil, nil // The one that gave the identity may have been ejected since.
	}
	switch b, err := id.disk.bundle(id.names); {
	case err != nil:
		return nil, err
	case b != nil:
		return local(b), nil
	}
	for _, volume := range m.ConfigDisks {
		if id.Config.Routerd.Pointer.Source() == "" && !(configDisk{volume}).offersOtherwise(id) {
			return nil, diag.Errorf(code.ConfigNotFound, "%s has no config for %s", volume.Name, id.Hostname).
				WithHint("add router.yaml or %s/%s.yaml", hostsDir, id.Hostname)
		}
	}
	return nil, nil
}

func (m *Machine) request(id *Identity) fetch.Request {
	pointer := id.Config.Routerd.Pointer
	request := fetch.Request{
		URL: pointer.URL, SHA256: pointer.SHA256, PublicKey: pointer.PublicKey, SignatureURL: pointer.SignatureURL,
		HostKey: m.HostKey, TrustedKeys: m.Image.TrustedKeys, RequireSignature: m.Image.RequireSignature, Hostname: cmp.Or(id.Config.FullName(), id.Hostname),
	}
	if cached := id.Kept.Config; cached != nil {
		request.LastVersion = cached.Bundle.Metadata.Version
	}
	return request
}

// fromPinnedCache saves fetching the very object that the state disk has.
func (m *Machine) fromPinnedCache(ctx context.Context, id *Identity) (*Choice, error) {
	if cached := id.Kept.Config; cached == nil || !m.request(id).SatisfiedBy(cached.SHA256, cached.Signed) {
		return nil, nil
	}
	return m.fromCache(ctx, id)
}

func (m *Machine) fromURL(ctx context.Context, id *Identity) (*Choice, error) {
	request := m.request(id)
	if request.URL == "" {
		return nil, nil
	}
	config := status.Config{URL: fetch.Redact(request.URL), SHA256: request.SHA256}
	if m.Client == nil {
		return &Choice{Config: config, Shortfall: Shortfall{Problems: diag.List{NotFetched("config_url")}}}, nil
	}
	if m.AwaitNetwork != nil {
		m.AwaitNetwork(ctx)
	}
	result, err := m.Client.Config(ctx, request)
	if err != nil {
		return nil, err
	}
	config.SHA256, config.Signed = result.SHA256, result.Signed
	return &Choice{Bundle: result.Bundle, Config: config, Uplink: result.LocalAddr}, nil
}

func (m *Machine) fromCache(_ context.Context, id *Identity) (*Choice, error) {
	cached := id.Kept.Config
	if cached == nil {
		return nil, nil
	}
	return &Choice{Bundle: cached.Bundle, Config: status.Config{URL: cached.URL, SHA256: cached.SHA256, Signed: cached.Signed}}, nil
}

func (m *Machine) fromImage(context.Context, *Identity) (*Choice, error) {
	if m.DefaultConfig == nil {
		return nil, nil
	}
	return local(&bundle.Bundle{Config: m.DefaultConfig}), nil
}

func (m *Machine) generated(_ context.Context, id *Identity) (*Choice, error) {
	wired := wiring.Wiring{Seeded: id.Network.Config, Cards: m.NICs}
	choice := local(&bundle.Bundle{Config: wired.Generate(id.Hostname)})
	choice.Generated = true
	return choice, nil
}

func local(b *bundle.Bundle) *Choice {
	return &Choice{Bundle: b, Config: status.Config{SHA256: bundle.Digest(b.Config)}}
}
