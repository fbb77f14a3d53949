package source

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/source/sourcetest"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c ops"

var fakes = map[Provider]func(sourcetest.Instance) *sourcetest.Cloud{AWS: sourcetest.AWS, Azure: sourcetest.Azure, OCI: sourcetest.OCI}

func cloudAt(t *testing.T, provider Provider, handler http.Handler) Cloud {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Cloud{Provider: provider, URL: server.URL + "/", Pause: 10 * time.Microsecond}
}

func TestClouds(t *testing.T) {
	for provider, fake := range fakes {
		for _, instance := range []sourcetest.Instance{
			{ID: "i-1", Hostname: "rt07.internal", Keys: []string{publicKey, publicKey + "2"}, UserData: "\x1f\x8b any bytes"},
			{ID: "i-1", Hostname: "rt07"},
		} {
			seed, err := cloudAt(t, provider, fake(instance)).Read(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			want := strings.TrimSuffix(string(provider)+" id=i-1 name=rt07 user="+instance.UserData, " user=")
			if describe(seed) != want || !slices.Equal(seed.Meta.AuthorizedKeys, instance.Keys) {
				t.Errorf("got %q with %q, want %q", describe(seed), seed.Meta.AuthorizedKeys, want)
			}
		}
	}
}

func TestFakesRefuseAMissingHeader(t *testing.T) {
	for provider, path := range map[Provider]string{AWS: "/latest/user-data", Azure: "/metadata/instance/compute?api-version=2021-02-01", OCI: "/opc/v2/instance/"} {
		answer := httptest.NewRecorder()
		fakes[provider](sourcetest.Instance{UserData: "u"}).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if answer.Code != http.StatusUnauthorized && answer.Code != http.StatusBadRequest {
			t.Errorf("%s answered %d", provider, answer.Code)
		}
	}
}

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		provider Provider
		prefix   string
		statuses []int
		final    string
	}{
		{AWS, "/latest/api", []int{503, 429, 500}, ""},
		{AWS, "/latest/meta-data", []int{401, 429, 503}, ""},
		{AWS, "/latest/api", []int{403}, "PUT /latest/api/token: status 403"},
		{AWS, "/latest/api", []int{404}, "status 404"},
		{Azure, "/", []int{410, 410, 410, 404, 429, 500, 503}, ""},
		{Azure, "/", []int{400}, "status 400"},
		{OCI, "/", []int{404, 429, 502}, ""},
		{OCI, "/", []int{401}, "status 401"},
	} {
		fake := fakes[c.provider](sourcetest.Instance{Hostname: "rt07"})
		fake.FailNext(c.prefix, c.statuses...)
		seed, err := cloudAt(t, c.provider, fake).Read(t.Context())
		if c.final == "" && (err != nil || seed.Meta.Hostname != "rt07") || c.final != "" && (err == nil || !strings.Contains(err.Error(), c.final)) {
			t.Errorf("%s after %v: got %v, want %q", c.provider, c.statuses, err, c.final)
		}
	}
	if patience := (Cloud{Provider: Azure}).Patience(); patience < 70*time.Second {
		t.Errorf("Azure may answer 410 for 70 s, and is given %v", patience)
	}
}

func TestBadAnswers(t *testing.T) {
	elsewhere := cloudAt(t, OCI, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	for want, answer := range map[string]http.HandlerFunc{
		"status 302":        func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
		"limit of 2 MiB":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 3<<20)) },
		"not the JSON":      func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		"deadline exceeded": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			cloud := cloudAt(t, OCI, answer)
			cloud.Pause = 50 * time.Millisecond
			if _, err := cloud.Read(ctx); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAzureQuirks(t *testing.T) {
	broken := publicKey[:64] + "\r\n" + publicKey[64:] + "\r\n"
	fake := sourcetest.Azure(sourcetest.Instance{Hostname: "rt07", Keys: []string{broken, "MIIBcertificate"}, CustomData: true})
	seed, err := cloudAt(t, Azure, fake).Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if describe(seed) != "azure name=rt07 meta_data_ignored custom_data_ignored" || !slices.Equal(seed.Meta.AuthorizedKeys, []string{publicKey}) {
		t.Errorf("got %s with %q", describe(seed), seed.Meta.AuthorizedKeys)
	}
}

func TestReportReadyOutlastsTheWireServer(t *testing.T) {
	fake := sourcetest.Azure(sourcetest.Instance{})
	// At the longest pause, 70 failures are more than five minutes.
	fake.FailNext("/machine", slices.Repeat([]int{503, 410}, 35)...)
	attempts := 0
	if err := cloudAt(t, Azure, fake).ReportReady(t.Context(), func(error) { attempts++ }); err != nil || !fake.Ready() || attempts != 71 {
		t.Errorf("got %v after %d attempts; ready is %v", err, attempts, fake.Ready())
	}
}

func TestOnlyAnAddressThatDoesNotAnswerIsLeft(t *testing.T) {
	silent := cloudAt(t, OCI, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	refusing := cloudAt(t, OCI, http.NotFoundHandler())
	s := service{bases: []string{silent.URL, refusing.URL}}
	for i, want := range []string{"EOF", "status 404", "status 404"} {
		if _, err := s.get(t.Context(), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("request %d: got %v, want %q", i+1, err, want)
		}
	}
}
