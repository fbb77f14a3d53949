package download

import (
	"net/url"
	"testing"
)

func TestALoginGoesOnlyToItsMachine(t *testing.T) {
	const logins = "machine a.example/private login ann password machine\nmachine a.example:8443 login bob password x\nmachine http://b.example login cy password y\n"
	for address, want := range map[string]string{
		"https://a.example/private/x": "ann:machine", "https://a.example:8443/x": "bob:x", "http://b.example:81/x": "cy:y",
		"http://a.example/private/x": ":", "https://a.example/public": ":", "https://a.example.org/private": ":", "https://b.example/": ":",
	} {
		u, _ := url.Parse(address)
		if user, password, _ := loginFor(logins, u); user+":"+password != want {
			t.Errorf("%s: got %s:%s, want %s", address, user, password, want)
		}
	}
}
