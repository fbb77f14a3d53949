package fetch

import (
	"net/url"
	"strings"
)

// Redact returns a URL without its user, password, query and fragment, fit for
// a log. Nothing is repeated of a text in which those cannot be told apart.
func Redact(address string) string {
	if address == "" {
		return ""
	}
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Host == "" && u.Scheme != "file" || hidesPassword(u) {
		return "(a malformed URL)"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// hidesPassword reports whether u may be user:password@host with an unescaped
// slash at the start of the password, which makes the rest of it a path.
func hidesPassword(u *url.URL) bool {
	return strings.HasSuffix(u.Host, ":") && strings.Contains(u.Path, "@")
}
