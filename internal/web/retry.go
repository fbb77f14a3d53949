package web

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Forever is a limit that is never reached.
const Forever time.Duration = math.MaxInt64

// Retry says how to repeat an attempt. Every failure is retried, but for a Final
// one and a StatusError that is not Passing.
type Retry struct {
	// Pause is the first pause. Each is Growth times the last, 1.5 if zero, up to
	// MaxPause, and is then varied by up to the fraction Jitter.
	Pause, MaxPause time.Duration
	Growth, Jitter  float64
	// Attempts and Patience, if set, bound the number of attempts and the time in which they start.
	Attempts uint
	Patience time.Duration
	// AlsoPassing lists the statuses to retry besides 429 and 5xx.
	AlsoPassing []int
	// MaxRetryAfter is the longest pause that a server may ask for. Zero gives it no say.
	MaxRetryAfter time.Duration
	// OnRetry, if set, hears of each pause before it starts.
	OnRetry func(pause time.Duration)
}

// Final marks a failure that another attempt cannot mend.
func Final(err error) error { return backoff.Permanent(err) }

// IsFinal reports whether Final marked err.
func IsFinal(err error) bool {
	_, final := errors.AsType[*backoff.PermanentError](err)
	return final
}

// Do calls attempt until it succeeds or fails for good, or until a limit or ctx
// ends. It returns what the last attempt did.
func (r Retry) Do(ctx context.Context, attempt func() error) (last error) {
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: r.Pause, MaxInterval: max(r.Pause, r.MaxPause), Multiplier: cmp.Or(r.Growth, 1.5), RandomizationFactor: r.Jitter,
	}
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		last = attempt()
		return struct{}{}, r.judge(last)
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(r.Attempts), backoff.WithMaxElapsedTime(r.Patience), backoff.WithNotify(r.notify))
	return last
}

// judge puts a failure in the terms of package backoff.
func (r Retry) judge(err error) error {
	answer, answered := errors.AsType[*StatusError](err)
	if !answered {
		return err
	}
	if !answer.Passing(r.AlsoPassing) {
		return Final(err)
	}
	if pause := min(answer.retryAfter, r.MaxRetryAfter); pause > 0 {
		return errors.Join(err, &backoff.RetryAfterError{Duration: pause})
	}
	return err
}

func (r Retry) notify(_ error, pause time.Duration) {
	if r.OnRetry != nil {
		r.OnRetry(pause)
	}
}
