package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
)

// Line returns the closing line for the consoles. It ends with the first error,
// which is why the result is not ok.
func (s Status) Line() string {
	line := "routerd-bootstrap: " + s.Summary()
	if i := slices.IndexFunc(s.Problems, isError); i >= 0 {
		line += fmt.Sprintf(" reason=%q", s.Problems[i].Message)
	}
	return line
}

// Summary returns the verdict as key=value pairs, with the code of every error.
func (s Status) Summary() string {
	text := fmt.Sprintf("result=%s hostname=%s provider=%s config=%s",
		s.Result, s.Hostname, s.Provider, cmp.Or(s.Config.Source, "none"))
	var codes []string
	for _, p := range s.Problems {
		if isError(p) && !slices.Contains(codes, p.Code) {
			codes = append(codes, p.Code)
		}
	}
	if len(codes) > 0 {
		text += " problems=" + strings.Join(codes, ",")
	}
	return Printable(text)
}

// Text returns the status for a person to read.
func (s Status) Text() string {
	var b strings.Builder
	row := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(&b, "%-11s %s\n", name+":", Printable(value))
			}
		}
	}
	row("result", s.resultText())
	row("hostname", s.Hostname)
	row("provider", s.Provider)
	row("instance", s.InstanceID)
	row("role", s.NodeRole)
	row("secret ref", s.TransportSecretRef)
	row("ssh key", s.SSHKeys...)
	row("host key", s.HostKeys...)
	if s.UserData.SHA256 != nil {
		row("user-data", fmt.Sprintf("%d bytes, sha256 %s", s.UserData.Size, *s.UserData.SHA256))
	}
	row("config", s.Config.text())
	row("config url", s.Config.URL)
	if s.OrderVersion != 0 {
		row("order", fmt.Sprint(s.OrderVersion))
	}
	row("image", s.Image.Release)
	row("slot", s.Image.Slot)
	row("routerd", strings.TrimSpace(s.Routerd.Version+" "+s.Routerd.Phase))
	for _, a := range s.Addresses {
		row("address", a.Address+" on "+a.Link)
	}
	for _, p := range s.Problems {
		row(string(p.Severity), p.Error())
	}
	return b.String()
}

func (s Status) resultText() string {
	text := string(s.Result)
	if !s.Finished && s.Result != Pending {
		text += " so far"
	}
	if s.Retrying {
		text += " (still trying in the background)"
	}
	return text
}

func (c Config) text() string {
	text := string(cmp.Or(c.Source, "none"))
	if c.SHA256 != "" {
		text += ", sha256 " + c.SHA256
	}
	if c.Signed {
		text += ", signed"
	}
	if c.Proven {
		text += ", proven"
	}
	return text
}

func isError(p diag.Problem) bool { return p.Severity == diag.Error }

// Printable keeps text on one line, and from sending commands to a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
