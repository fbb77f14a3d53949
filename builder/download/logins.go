package download

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/routerd-iso/routerd-iso/builder/proc"
)

// HostLogins returns apt's auth.conf and the files of auth.conf.d, as far as this user may read them.
func HostLogins(ctx context.Context) string {
	cmd := proc.Command(ctx, "sh", "-ec", `eval "$(apt-config shell file Dir::Etc::netrc/f dir Dir::Etc::netrcparts/d)"; printf '%s\n%s' "$file" "$dir"`)
	if config := os.Getenv("APT_CONFIG"); config != "" {
		cmd.Env = append(cmd.Env, "APT_CONFIG="+config)
	}
	out, _ := proc.Output(cmd) // A host without apt has none.
	file, dir, _ := strings.Cut(string(out), "\n")
	paths := []string{file}
	parts, _ := os.ReadDir(dir)
	for _, part := range parts {
		if filepath.Ext(part.Name()) == ".conf" {
			paths = append(paths, filepath.Join(dir, part.Name()))
		}
	}
	var all strings.Builder
	for _, path := range paths {
		data, _ := os.ReadFile(path) // Then the archive says that it wants a login.
		all.Write(append(data, '\n'))
	}
	return all.String()
}

// loginFor returns the first login whose machine matches, by the rules of apt_auth.conf(5).
func loginFor(logins string, u *url.URL) (user, password string, found bool) {
	words := strings.Fields(logins)
	for i := 0; i+1 < len(words); i++ {
		switch value := words[i+1]; {
		case words[i] == "machine" && found:
			return user, password, true
		case words[i] == "machine":
			found = matches(value, u)
		case words[i] == "login" && found:
			user = value
		case words[i] == "password" && found:
			password = value
		case words[i] == "login" || words[i] == "password":
		default:
			continue
		}
		i++
	}
	return user, password, found
}

// matches sends a password in the clear only if machine names http.
func matches(machine string, u *url.URL) bool {
	if !strings.Contains(machine, "://") {
		machine = "https://" + machine
	}
	m, err := url.Parse(machine)
	return err == nil && m.Scheme == u.Scheme && m.Hostname() == u.Hostname() && (m.Port() == "" || m.Port() == u.Port()) && strings.HasPrefix(u.Path, m.Path)
}

// withLogins judges each request by itself, so that no login follows a redirect.
type withLogins struct {
	http.RoundTripper
	logins func() string
}

func (t withLogins) RoundTrip(req *http.Request) (*http.Response, error) {
	if user, password, found := loginFor(t.logins(), req.URL); found && req.Header.Get("Authorization") == "" {
		req = req.Clone(req.Context())
		req.SetBasicAuth(user, password)
	}
	return t.RoundTripper.RoundTrip(req)
}
