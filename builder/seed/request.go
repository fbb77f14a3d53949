package seed

import (
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// Input is a file that the operator named. The zero Input stands for "none".
type Input struct {
	Name string
	Data []byte
}

// Request is what the operator says of a seed. A nil setting is taken from the
// old seed, if there is one, and an empty one removes what that had.
type Request struct {
	From *Existing

	Hostname, LoginUser, PasswordHash, Role, TransportSecretRef, ReportURL *string
	ConfigURL, ConfigSHA256, ConfigPublicKey, ConfigSignatureURL           *string
	DisableRoot, SSHPasswordAuth, KeepUplinkDHCP                           *bool

	ConfirmTimeout, FollowURL, FollowInterval, RebootWindow *string
	// KeepLinks and HealthChecks replace the old seed's. A check is KIND=VALUE.
	KeepLinks, HealthChecks []string

	KeyFiles          []Input
	UserData, Network *Input
	AllowSecrets      bool
}

// Make lays the request over the old seed. It returns no seed if a problem is an error.
func Make(r Request) (*Seed, diag.List, error) {
	s := Settings{AllowSecrets: r.AllowSecrets}
	if r.From != nil {
		var err error
		if s, err = r.From.Carry(r.UserData == nil, r.AllowSecrets); err != nil {
			return nil, nil, err
		}
	}
	problems := slices.Concat(r.applyPlatform(&s.Platform), r.applyKeys(&s.Platform), r.applyChecks(&s.Platform), r.applyDocument(&s), r.applyNetwork(&s))
	if r.From != nil {
		problems = append(problems, r.From.passedOver()...)
	}
	made, more := New(s)
	problems = append(problems, more...)
	if problems.HasErrors() {
		return nil, problems, nil
	}
	return made, append(problems, r.checkKeptDocument(made.Document)...), nil
}

func set[T any](to, given *T) {
	if given != nil {
		*to = *given
	}
}

func (r Request) applyPlatform(p *userdata.Platform) (problems diag.List) {
	pointer := &p.Routerd.Pointer
	emptied := func(given *string, old string) bool { return given != nil && *given == "" && old == pointer.Source() }
	switch {
	case emptied(r.ConfigURL, pointer.URL) || emptied(r.FollowURL, pointer.FollowURL):
		*pointer = userdata.Pointer{}
	case r.FollowURL != nil && *r.FollowURL != "":
		// Either kind of URL replaces the other, and keeps its key.
		pointer.URL, pointer.SHA256, pointer.SignatureURL = "", "", ""
	case r.ConfigURL == nil || *r.ConfigURL == "":
	case pointer.FollowURL != "":
		pointer.FollowURL, pointer.FollowInterval = "", ""
	case *r.ConfigURL != pointer.URL && pointer.SHA256 != "" && r.ConfigSHA256 == nil:
		problems = append(problems, diag.Warningf(code.DigestCarriedOver, "the new config URL keeps the old seed's digest").
			WithHint("pass --config-sha256 too, unless the config is the same"))
	}
	set(&p.Hostname, r.Hostname)
	set(&p.LoginUser, r.LoginUser)
	set(&p.PasswordHash, r.PasswordHash)
	set(&p.DisableRoot, r.DisableRoot)
	set(&p.SSHPasswordAuth, r.SSHPasswordAuth)
	set(&p.Routerd.NodeRole, r.Role)
	set(&p.Routerd.TransportSecretRef, r.TransportSecretRef)
	set(&p.Routerd.ReportURL, r.ReportURL)
	set(&p.Routerd.KeepUplinkDHCP, r.KeepUplinkDHCP)
	set(&p.RebootWindow, r.RebootWindow)
	set(&p.ConfirmTimeout, r.ConfirmTimeout)
	if r.KeepLinks != nil {
		p.KeepLinks = r.KeepLinks
	}
	set(&pointer.FollowURL, r.FollowURL)
	set(&pointer.FollowInterval, r.FollowInterval)
	set(&pointer.URL, r.ConfigURL)
	set(&pointer.SHA256, r.ConfigSHA256)
	set(&pointer.PublicKey, r.ConfigPublicKey)
	set(&pointer.SignatureURL, r.ConfigSignatureURL)
	return problems
}

func (r Request) applyKeys(p *userdata.Platform) (problems diag.List) {
	if r.KeyFiles != nil {
		p.AuthorizedKeys, problems = ParseKeyFiles(r.KeyFiles)
	}
	return problems
}

func (r Request) applyChecks(p *userdata.Platform) (problems diag.List) {
	if r.HealthChecks != nil {
		p.HealthChecks = nil
	}
	for _, text := range r.HealthChecks {
		var check userdata.HealthCheck
		kind, value, _ := strings.Cut(text, "=")
		if field := map[string]*string{"ping": &check.Ping, "tcp": &check.TCP, "run": &check.Run}[kind]; field != nil {
			*field = value
			p.HealthChecks = append(p.HealthChecks, check)
		} else if text != "" {
			problems = append(problems, diag.Errorf(code.InvalidValue, "--health-check must be ping=HOST, tcp=HOST:PORT or run=COMMAND"))
		}
	}
	return problems
}

// ParseKeyFiles returns the keys of all the files.
func ParseKeyFiles(files []Input) (keys []string, problems diag.List) {
	for _, file := range files {
		if file.Name != "" {
			found, more := ParseKeys(file.Name, file.Data)
			keys, problems = append(keys, found...), append(problems, more...)
		}
	}
	return keys, problems
}

func (r Request) applyDocument(s *Settings) diag.List {
	switch {
	case r.UserData == nil || r.UserData.Name == "" && r.From != nil:
		return nil
	case r.UserData.Name == "":
		return diag.List{diag.Warningf(code.FileEmpty, "--user-data is empty, so the seed holds no document of yours")}
	}
	document, problems := ParseDocument(r.UserData.Name, r.UserData.Data, r.AllowSecrets)
	if !problems.HasErrors() {
		s.Document = document
	}
	if r.From != nil && r.From.hasDocument() {
		refuseErasing(problems, UserDataFile)
	}
	return problems
}

func (r Request) applyNetwork(s *Settings) (problems diag.List) {
	if r.Network == nil {
		return nil
	}
	old := s.Network
	s.Network = nil
	if r.Network.Name != "" {
		s.Network, problems = ParseNetwork(r.Network.Name, r.Network.Data)
	}
	if len(old) > 0 {
		refuseErasing(problems, NetworkFile)
	}
	return problems
}

// refuseErasing makes an error of an empty file: a step that failed to write it
// must not cost the old seed its content.
func refuseErasing(problems diag.List, flag string) {
	for i, p := range problems {
		if p.Code == code.FileEmpty {
			problems[i].Severity = diag.Error
			problems[i].Hint = "to remove the old seed's, pass --" + flag + ` ""`
		}
	}
}

// checkKeptDocument warns of what a flag was meant to replace, but which the old
// seed's document, another tool's above all, still sets.
func (r Request) checkKeptDocument(made *userdata.Document) (problems diag.List) {
	if r.From == nil || r.UserData != nil {
		return nil
	}
	warn := func(what string) {
		problems = append(problems, diag.Warningf(code.SettingCarriedOver, "the kept user-data still sets %s", what).
			WithHint(`replace it with --user-data FILE, or remove it with --user-data ""`))
	}
	config, platform := made.Config, made.Platform
	if r.KeyFiles != nil && slices.ContainsFunc(config.AuthorizedKeys, func(key string) bool { return !slices.Contains(platform.AuthorizedKeys, key) }) {
		warn("SSH keys of its own")
	}
	if (r.ConfigURL != nil || r.FollowURL != nil) && config.Routerd.Pointer.Source() != platform.Routerd.Pointer.Source() {
		warn("a config URL")
	}
	return problems
}
