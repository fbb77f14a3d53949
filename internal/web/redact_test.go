package web_test

import (
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/routerd-iso/routerd-iso/bootstrap/fetch"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/internal/web"
)

func TestEveryNameRedactsAlike(t *testing.T) {
	const hidden = "(a malformed URL)"
	for address, want := range map[string]string{
		"https://bob:/s3cret@host/":       hidden,
		"https://bob:12/s3cret@host/":     hidden,
		"https://bob:1234#5@host/":        hidden,
		"https://bob:s3@cr/et@host/":      hidden,
		"https://bob:s3@cret@host/":       "https://host/",
		"https://host/a?at=1:2&by=me@you": "https://host/a",
		"https://host:8443/rt%401.yaml":   "https://host:8443/rt%401.yaml",
		"file:///srv/mirror":              "file:///srv/mirror",
	} {
		for _, redact := range []func(string) string{web.Redact, fetch.Redact, download.Redact} {
			if got := redact(address); got != want {
				t.Errorf("%q gives %q, want %q", address, got, want)
			}
		}
	}
}

var places = rapid.StringMatching(`(host|host:8443|\[::1\]:80)(/[a-c]{0,3}){0,2}`)

// Only the secrets have a 7, an X or a Y.
func TestRedactShowsNoPartOfASecret(t *testing.T) {
	secrets := rapid.StringMatching(`[7XY/?#@:%\\ \[\]]{0,6}`)
	rapid.Check(t, func(t *rapid.T) {
		address := rapid.SampledFrom([]string{"https://", "HTTP://", "https:/", "//", ""}).Draw(t, "scheme") +
			rapid.StringMatching(`[a-c@/]{0,3}`).Filter(func(user string) bool { return !strings.HasPrefix(user, "/") }).Draw(t, "user") +
			":" + secrets.Draw(t, "password") + "@" + places.Draw(t, "place") + rapid.SampledFrom([]string{"?", "#"}).Draw(t, "mark") +
			secrets.Draw(t, "query")
		got := web.Redact(address)
		if strings.ContainsAny(got, "7XY") || web.Redact(got) != got {
			t.Fatalf("%q gives %q, and then %q", address, got, web.Redact(got))
		}
	})
}

func TestRedactKeepsThePlaceOfAWellWrittenURL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		place, secret := places.Draw(t, "place"), rapid.String().Draw(t, "secret")
		address := "https://" + url.UserPassword("bob", secret).String() + "@" + place + "?sig=" + url.QueryEscape(secret)
		if got := web.Redact(address); got != "https://"+place {
			t.Fatalf("%q gives %q", address, got)
		}
	})
}
