package web

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// askRange returns the body and the file's size, or else the error.
func askRange(t *testing.T, address string, r Range) (got string) {
	err := Client{}.Do(t.Context(), Request{URL: address, Range: r}, func(resp *http.Response) error {
		body, err := ReadAll(resp, 100)
		got = fmt.Sprintf("%s of %d", body, FileSize(resp))
		return err
	})
	if err != nil {
		return err.Error()
	}
	return got
}

func TestARangeGetsItsPartOfTheFile(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
	})
	for r, want := range map[Range]string{
		{}:      "0123456789 of 10",
		{0, 1}:  "0 of 10",
		{2, 3}:  "234 of 10",
		{8, 50}: "89 of 10",
		{10, 1}: "status 416 Requested Range Not Satisfiable",
	} {
		if got := askRange(t, address, r); got != want {
			t.Errorf("%v gave %q, want %q", r, got, want)
		}
	}
}

func TestA206MustHoldTheRangeThatWasAskedFor(t *testing.T) {
	partial := func(contentRange, body string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", contentRange)
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, body)
		})
	}
	for contentRange, body := range map[string]string{
		"": "234", "bytes 0-2/10": "012", "bytes 2-3/10": "23", "bytes 2-5/10": "2345", "bytes 2-4/10": "2345",
		"bytes 2-4/*": "234", "bytes 2-4/3": "234", "bytes 2-1/2": "", "lines 2-4/10": "234",
	} {
		if got := askRange(t, partial(contentRange, body), Range{2, 3}); got != ErrWrongRange.Error() {
			t.Errorf("%q with the body %q gave %q", contentRange, body, got)
		}
	}
	if got := askRange(t, partial("bytes 0-2/10", "012"), Range{}); got != "status 206 Partial Content" {
		t.Errorf("a request for the whole gave %q", got)
	}
}
