package web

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
	if err != nil || u.Opaque != "" || u.Host == "" && u.Scheme != "file" || mayShowPassword(address) {
		return "(a malformed URL)"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// mayShowPassword reports whether address can be read as user:password@host with an
// unescaped /, ? or # in the login. A parser takes part of that for the host or path.
func mayShowPassword(address string) bool {
	_, rest, _ := strings.Cut(address, "//")
	login := rest[:max(0, strings.LastIndex(rest, "@"))]
	colon := strings.IndexAny(login, ":?#")
	return colon >= 0 && login[colon] == ':' && strings.ContainsAny(login, "/?#")
}
