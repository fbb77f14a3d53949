package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrBadURL is for a URL that cannot be parsed.
var ErrBadURL = errors.New("it is not a valid URL")

// ErrWrongRange is for a 206 that does not hold the Range of the request.
var ErrWrongRange = errors.New("the server sent another range than was asked for")

// ErrClock is for a certificate that is not valid at the time that this machine's clock reads.
var ErrClock = errors.New("the certificate's dates and the clock disagree")

// SlowError is for a request that ran past a Client's Timeout or Stall.
type SlowError string

func (e SlowError) Error() string { return string(e) }

// TooLargeError is for an answer of more than that many bytes.
type TooLargeError int64

func (limit TooLargeError) Error() string {
	if limit%(1<<20) == 0 {
		return fmt.Sprintf("it is larger than the limit of %d MiB", limit>>20)
	}
	return fmt.Sprintf("it is larger than the limit of %d bytes", int64(limit))
}

// StatusError is an answer other than 200.
type StatusError struct {
	Status     int
	retryAfter time.Duration
}

func statusError(resp *http.Response) *StatusError {
	// What is not a number of seconds gives 0, and too large a number the largest.
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31)
	return &StatusError{resp.StatusCode, time.Duration(seconds) * time.Second}
}

func (e *StatusError) Error() string { return "status " + e.Text() }

// Text is such as "404 Not Found", in the standard's words and not the server's.
func (e *StatusError) Text() string {
	return strings.TrimSpace(strconv.Itoa(e.Status) + " " + http.StatusText(e.Status))
}

// Passing reports whether the status is 429, 5xx or one of also.
func (e *StatusError) Passing(also []int) bool {
	return e.Status >= 500 || e.Status == http.StatusTooManyRequests || slices.Contains(also, e.Status)
}

// Status returns the status of the answer that err stands for, or 0.
func Status(err error) int {
	if answer, ok := errors.AsType[*StatusError](err); ok {
		return answer.Status
	}
	return 0
}
