package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/routerd-iso/routerd-iso/bootstrap/testenv"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func read(ctx context.Context, c Client, address string, limit int64) (body []byte, err error) {
	err = c.Do(ctx, Request{URL: address}, func(resp *http.Response) (err error) {
		body, err = ReadAll(resp, limit)
		return err
	})
	return body, err
}

func TestPostTakesAny2xxAndFollowsNoRedirect(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if got := r.Method + " " + r.Header.Get("Content-Type") + " " + string(body); got != "POST application/json {}" {
			t.Errorf("the server got %q", got)
		}
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	})
	client := Client{Redirect: func(*http.Request, []*http.Request) error { return nil }}
	for status, want := range map[int]int{200: 0, 204: 0, 302: 302, 307: 307, 404: 404, 503: 503} {
		if err := client.Post(t.Context(), address+"/"+strconv.Itoa(status), []byte("{}")); Status(err) != want || (err == nil) != (want == 0) {
			t.Errorf("%d gave %v", status, err)
		}
	}
}

func TestTheLimitIsExactWithOrWithoutALength(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/chunked" {
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.WriteString(w, "12345")
	})
	for _, path := range []string{"/sized", "/chunked"} {
		if body, err := read(t.Context(), Client{}, address+path, 5); string(body) != "12345" {
			t.Errorf("%s: got %q, %v", path, body, err)
		}
		_, err := read(t.Context(), Client{}, address+path, 4)
		testenv.WantError(t, err, "limit of 4 bytes")
	}
}

func TestFailuresGiveTheirReasonAndNotTheURL(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for r.URL.Path == "/drip" && r.Context().Err() == nil {
			_, _ = io.WriteString(w, ".")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(5 * time.Millisecond)
		}
		if r.URL.Path == "/hang-up" {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	})
	const limit = 100 * time.Millisecond
	for _, c := range []struct {
		client       Client
		path, reason string
	}{
		{Client{Timeout: limit}, "/drip", "longer than 100ms"},
		{Client{Stall: limit}, "/silent", "stalled"},
		{Client{Stall: limit, MinProgress: 1000}, "/drip", "too slow"},
		{Client{}, "/hang-up", "EOF"},
		{Client{}, "/%zz", "not a valid URL"},
	} {
		_, err := read(t.Context(), c.client, address+c.path+"?MARKER", 1<<20)
		if testenv.WantError(t, err, c.reason); err != nil && strings.Contains(err.Error(), "MARKER") {
			t.Errorf("the error repeats the URL: %v", err)
		}
	}
}

func TestRetry(t *testing.T) {
	const s = time.Second
	broken := errors.New("broken")
	busy := statusError(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"40"}}})
	for name, c := range map[string]struct {
		retry   Retry
		failure error
		pauses  []time.Duration
	}{
		"grows to the longest": {Retry{Pause: s, MaxPause: 3 * s, Growth: 2, Attempts: 5}, broken, []time.Duration{s, 2 * s, 3 * s, 3 * s}},
		"loses patience":       {Retry{Pause: 2 * s, Patience: 5 * s}, broken, []time.Duration{2 * s, 2 * s}},
		"outlasts the context": {Retry{Pause: 40 * s}, broken, []time.Duration{40 * s, 40 * s}},
		"final":                {Retry{}, Final(broken), nil},
		"final though busy":    {Retry{MaxRetryAfter: s}, Final(busy), nil},
		"lasting status":       {Retry{}, &StatusError{Status: 404}, nil},
		"listed status":        {Retry{Pause: s, Attempts: 2, AlsoPassing: []int{404}}, &StatusError{Status: 404}, []time.Duration{s}},
		"Retry-After":          {Retry{Pause: s, Attempts: 2, MaxRetryAfter: Forever}, busy, []time.Duration{40 * s}},
		"Retry-After, cut":     {Retry{Pause: s, Attempts: 2, MaxRetryAfter: 9 * s}, busy, []time.Duration{9 * s}},
		"Retry-After, unheard": {Retry{Pause: s, Attempts: 2}, busy, []time.Duration{s}},
		"Retry-After, too far": {Retry{Pause: s, Patience: 20 * s, MaxRetryAfter: Forever}, busy, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var pauses []time.Duration
			c.retry.OnRetry = func(pause time.Duration) { pauses = append(pauses, pause) }
			if err := c.retry.Do(ctx, func() error { return c.failure }); !errors.Is(err, c.failure) || !slices.Equal(pauses, c.pauses) {
				t.Errorf("%s: got %v after the pauses %v, want %v", name, err, pauses, c.pauses)
			}
		})
	}
}
