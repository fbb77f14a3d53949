package download

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/routerd-iso/routerd-iso/builder/proc"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

// ProxyEnv returns the environment's proxy settings, in the lower case that apt reads.
func ProxyEnv() []string {
	var env []string
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		for _, spelling := range []string{strings.ToUpper(name), name} {
			if value := os.Getenv(spelling); value != "" {
				env = append(env, name+"="+value)
			}
		}
	}
	return env
}

// HostAptSettings returns the lines of the host's apt configuration that say how
// to reach a mirror from here: proxies, and whether a cached index may be old.
func HostAptSettings(ctx context.Context) string {
	out, _ := proc.Output(proc.Command(ctx, "apt-config", "dump", "--no-empty", // a host without apt has none
		"Acquire::http::Proxy", "Acquire::https::Proxy", "Acquire::Check-Valid-Until", "Acquire::Check-Date"))
	return string(out)
}

// HostProxy chooses proxies as apt does: from its configuration, else from the
// environment.
func HostProxy(ctx context.Context) func(*http.Request) (*url.URL, error) {
	settings := sync.OnceValue(func() string { return HostAptSettings(ctx) })
	return func(req *http.Request) (*url.URL, error) { return chooseProxy(settings(), req) }
}

func chooseProxy(aptSettings string, req *http.Request) (*url.URL, error) {
	general := "Acquire::" + req.URL.Scheme + "::Proxy"
	for _, key := range []string{general + "::" + req.URL.Hostname(), general} {
		for line := range strings.Lines(aptSettings) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			switch value = strings.Trim(value, `";`); {
			case !strings.EqualFold(name, key):
			case value == "DIRECT" || value == "false":
				return nil, nil
			default:
				return parseProxy(value)
			}
		}
	}
	return http.ProxyFromEnvironment(req)
}

// parseProxy drops the parser's error, which quotes the password.
func parseProxy(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("cannot use apt's proxy: %w", web.ErrBadURL)
	}
	return u, nil
}
