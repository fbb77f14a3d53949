package userdata

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

const maxConfirmHours = 1

// HealthCheck is an item of routerd.health_checks. Exactly one field is set.
type HealthCheck struct {
	// Ping is an address or a name, and never starts with "-".
	Ping string `yaml:"ping,omitempty" jsonschema_description:"A host that must answer a ping."`
	// TCP is HOST:PORT as net.Dial takes it.
	TCP string `yaml:"tcp,omitempty" jsonschema_description:"A HOST:PORT that must take a connection."`
	// Run is for sh -c.
	Run string `yaml:"run,omitempty" jsonschema_description:"A shell command that must exit with 0."`
}

// setting returns the key of a check that has been normalised, and its value.
func (h HealthCheck) setting() (key, value string) {
	switch {
	case h.Ping != "":
		return "ping", h.Ping
	case h.TCP != "":
		return "tcp", h.TCP
	}
	return "run", h.Run
}

func (h HealthCheck) normalised() (HealthCheck, error) {
	h = HealthCheck{strings.TrimSpace(h.Ping), strings.TrimSpace(h.TCP), strings.TrimSpace(h.Run)}
	switch key, value := h.setting(); {
	case value == "" || value != h.Ping+h.TCP+h.Run:
		return h, errors.New("a check is exactly one of {ping: HOST}, {tcp: HOST:PORT} and {run: COMMAND}")
	case key == "ping" && !isHost(value):
		return h, errors.New("ping takes one address or host name")
	case key == "tcp" && !isHostAndPort(value):
		return h, errors.New(`tcp takes HOST:PORT, such as 192.0.2.1:179 or "[2001:db8::1]:179"`)
	}
	_, err := checkLine(strings.ReplaceAll(h.Run, "\n", " "))
	return h, err
}

func isHost(text string) bool {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Zone() == "" || isLinkName(addr.Zone())
	}
	// Only digits and dots is an address with a slip in it, not a name.
	_, err := normaliseHostname(text)
	return err == nil && strings.Trim(text, "0123456789.") != ""
}

func isHostAndPort(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, notNumber := strconv.ParseUint(port, 10, 16)
	return err == nil && notNumber == nil && number > 0 && isHost(host)
}

func (r *reader) healthChecks(f field) (checks []HealthCheck) {
	for _, item := range r.list(f) {
		var h HealthCheck
		if !r.errorFree(func() {
			r.fields(item, setters{
				"ping": func(f field) { h.Ping = r.text(f) },
				"tcp":  func(f field) { h.TCP = r.text(f) },
				"run":  func(f field) { h.Run = r.shellLine(f) },
			})
		}) {
			continue
		}
		if h, err := h.normalised(); err != nil {
			r.report(item.Node, problemAt(item.path, err))
		} else if !slices.Contains(checks, h) {
			checks = append(checks, h)
		}
	}
	return checks
}

// shellLine reads a command as runcmd takes it: shell, or a list of arguments.
func (r *reader) shellLine(f field) string {
	if f.Kind != yaml.SequenceNode {
		return r.text(f)
	}
	var words []string
	for _, arg := range f.Content {
		r.text(field{arg, f.path + "[]"})
		words = append(words, "'"+strings.ReplaceAll(arg.Value, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}

func normaliseTimeout(text string) (string, error) { return normaliseTime(text, maxConfirmHours) }

// normaliseTime takes a bare number for seconds.
func normaliseTime(text string, maxHours int) (string, error) {
	text = strings.ReplaceAll(text, " ", "")
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if d, err := time.ParseDuration(text); err != nil || d < time.Second || d.Hours() > float64(maxHours) {
		return "", fmt.Errorf("it must be a time from 1s to %dh, such as 90s or 5m", maxHours)
	}
	return text, nil
}

func (r *reader) timeout(f field) time.Duration {
	d, _ := time.ParseDuration(r.checked(f, normaliseTimeout)) // A bad or absent value is 0.
	return d
}
