package plan

import (
	"context"
	"errors"
	"net/netip"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/bootstrap/routerconfig"
	"github.com/routerd-iso/routerd-iso/bootstrap/status"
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
	// URLFailed says that config_url was tried and gave no config that passed.
	URLFailed bool
	// Problems say why each better config was passed over.
	Problems diag.List
}

// Choose returns the first config that passes every check.
func (m *Machine) Choose(ctx context.Context, id *Identity) Choice {
	var problems diag.List
	urlFailed := false
	for _, offer := range []struct {
		source status.ConfigSource
		name   string
		make   func(context.Context, *Identity) (*Choice, error)
	}{
		{status.FromConfigDisk, "the config disk", m.fromDisk},
		{status.FromURL, "config_url", m.fromURL},
		{status.FromCache, "the last validated config", m.fromCache},
		{status.FromDefault, "the image's default config", m.fromImage},
		{status.FromDefault, "the generated config", m.generated},
	} {
		choice, err := offer.make(ctx, id)
		if err == nil && choice != nil && choice.Bundle != nil {
			err = m.Validator.Validate(ctx, choice.Bundle)
		}
		if err != nil {
			problems = append(problems, passedOver(offer.name, err))
			urlFailed = urlFailed || offer.source == status.FromURL
		} else if choice != nil {
			choice.Config.Source = offer.source
			choice.URLFailed, choice.Problems = urlFailed, append(problems, choice.Problems...)
			return *choice
		}
	}
	return Choice{URLFailed: urlFailed, Problems: problems}
}

// NotFetched is the note on a URL that was taken on trust.
func NotFetched(what string) diag.Problem {
	return diag.Problem{Code: "not_fetched", Severity: diag.Info, Message: what + " was not tried", Hint: "--fetch tries it"}
}

func passedOver(name string, err error) diag.Problem {
	problem := diag.Errorf(bundle.CodeInvalid, "%v", err)
	errors.As(err, &problem)
	problem.Message = "cannot use " + name + ": " + problem.Message
	return problem
}

func (m *Machine) fromDisk(_ context.Context, id *Identity) (*Choice, error) {
	b, err := id.disk.bundle()
	switch {
	case err != nil:
		return nil, err
	case b != nil:
		return local(b), nil
	case id.disk.Files == nil || id.Config.Routerd.Pointer.URL != "" || id.disk.offersOtherwise():
		return nil, nil
	}
	return nil, diag.Errorf("config_not_found", "%s has no config for %s", id.disk.Name, id.Hostname).
		WithHint("add router.yaml or %s/%s.yaml", hostsDir, id.Hostname)
}

func (m *Machine) fromURL(ctx context.Context, id *Identity) (*Choice, error) {
	pointer := id.Config.Routerd.Pointer
	if pointer.URL == "" {
		return nil, nil
	}
	request := fetch.Request{
		URL: pointer.URL, SHA256: pointer.SHA256, PublicKey: pointer.PublicKey, SignatureURL: pointer.SignatureURL,
		TrustedKeys: m.Image.TrustedKeys, RequireSignature: m.Image.RequireSignature, Hostname: id.Hostname,
	}
	if cached := id.Kept.Config; cached != nil {
		if request.SatisfiedBy(cached.SHA256, cached.Signed) {
			return nil, nil
		}
		request.LastVersion = cached.Bundle.Metadata.Version
	}
	config := status.Config{URL: fetch.Redact(pointer.URL), SHA256: pointer.SHA256}
	if m.Client == nil {
		return &Choice{Config: config, Problems: diag.List{NotFetched("config_url")}}, nil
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
	choice := local(&bundle.Bundle{Config: routerconfig.Default(id.Hostname, id.Network.defaults)})
	choice.Generated = true
	return choice, nil
}

func local(b *bundle.Bundle) *Choice {
	return &Choice{Bundle: b, Config: status.Config{SHA256: bundle.Digest(b.Config)}}
}
