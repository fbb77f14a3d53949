package download

import (
	"testing"

	"net/url"
	"strings"
)

func FuzzLogins(f *testing.F) {
	f.Add("machine a.example/debian login bob password x\nmachine http://a.example:80 login ann\n")
	f.Fuzz(func(t *testing.T, logins string) {
		user, password, found := loginFor(logins, &url.URL{Scheme: "http", Host: "a.example:80", Path: "/debian/x"})
		if found && (!strings.Contains(logins, "a.example") || !strings.Contains(strings.ToLower(logins), "http://")) || !found && user+password != "" {
			t.Errorf("%q and %q would be sent in the clear", user, password)
		}
	})
}
