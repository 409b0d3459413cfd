package fire

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const (
	defaultAttempts   = 8
	maxAttempts       = 100
	defaultMinBackoff = 5 * time.Second
	defaultMaxBackoff = 10 * time.Minute
	longestBackoff    = 24 * time.Hour
	maxLostOutcomes   = 3
)

// RetryPolicy is a fire's attempt budget. Zero values stand for the defaults.
type RetryPolicy struct {
	Attempts   int           `json:"attempts,omitempty" minimum:"1" doc:"Attempts in all, the first included. Default 8, at most 100."`
	MinBackoff span.Duration `json:"min_backoff,omitzero" format:"nonzero-duration" doc:"The first wait, which then doubles. Default 5s."`
	MaxBackoff span.Duration `json:"max_backoff,omitzero" format:"nonzero-duration" doc:"The longest wait. Default 10m."`
	Statuses   []int         `json:"statuses,omitempty" doc:"Statuses to retry besides 408, 429 and 5xx."`
}

func (p RetryPolicy) withDefaults() RetryPolicy {
	p.Attempts = cmp.Or(p.Attempts, defaultAttempts)
	p.MaxBackoff = cmp.Or(p.MaxBackoff, max(p.MinBackoff, span.Duration(defaultMaxBackoff)))
	p.MinBackoff = cmp.Or(p.MinBackoff, max(min(p.MaxBackoff, span.Duration(defaultMinBackoff)), span.Duration(time.Millisecond)))
	return p
}

func (p RetryPolicy) validate() error {
	if p.Attempts < 1 || p.Attempts > maxAttempts {
		return invalid.Field("attempts", "must be between 1 and %d", maxAttempts)
	}
	if len(p.Statuses) > 200 || slices.ContainsFunc(p.Statuses, func(s int) bool { return s < 300 || s > 599 }) {
		return invalid.Field("statuses", "must be at most 200 HTTP statuses between 300 and 599")
	}
	return cmp.Or(
		within("min_backoff", p.MinBackoff, time.Millisecond, longestBackoff),
		within("max_backoff", p.MaxBackoff, p.MinBackoff.Std(), longestBackoff),
	)
}

// Classify sorts a target's HTTP status.
func (p RetryPolicy) Classify(status int) Outcome {
	switch {
	case status/100 == 2:
		return Success
	case status/100 == 5, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests,
		slices.Contains(p.Statuses, status):
		return Transient
	default:
		return Permanent
	}
}

// backoff is the wait after the given number of failures. Jitter, a fraction
// in [0, 1), moves it by up to a quarter without leaving the policy's bounds.
func (p RetryPolicy) backoff(failures int, jitter float64) time.Duration {
	least, most := p.MinBackoff.Std(), p.MaxBackoff.Std()
	wait := least
	for i := 1; i < failures && wait < most; i++ {
		wait *= 2
	}
	high := min(wait+wait/4, most)
	low := max(min(wait, high-high/5), least)
	return low + time.Duration(jitter*float64(high-low))
}

// Budget is what a fire has used up since it was made or redriven.
type Budget struct {
	Tries int // attempts begun, for whatever cause
	Spent int // attempts that the target failed
	Lost  int // attempts whose outcome is unknown
	// Cutoff is the trigger's next due time, at or after which no retry
	// starts. It is zero when there is none.
	Cutoff time.Time
	// Excused frees the coming attempt from the cutoff: it makes up for a fault
	// of ours, or was held by a pause or by another kind of work.
	Excused bool
}

// Truncates reports whether an attempt starting at t would be a retry that
// crosses the cutoff.
func (b Budget) Truncates(t time.Time) bool {
	return b.Spent > 0 && !b.Excused && !b.Cutoff.IsZero() && !t.Before(b.Cutoff)
}

// Verdict is what becomes of a fire after an attempt.
type Verdict struct {
	State   State
	Reason  Reason
	RetryAt time.Time // set when State is Waiting
	Budget  Budget
}

// Judge decides what follows an attempt that ended at now. retryAfter is the
// target's wish, and jitter a random fraction in [0, 1).
func (p RetryPolicy) Judge(b Budget, outcome Outcome, retryAfter time.Duration, now time.Time, jitter float64) Verdict {
	p = p.withDefaults()
	failed := func(r Reason) Verdict { return Verdict{State: Failed, Reason: r, Budget: b} }
	again := func(wait time.Duration) Verdict {
		return Verdict{State: Waiting, Reason: BackingOff, RetryAt: now.Add(wait), Budget: b}
	}
	b.Excused = outcome == Lost || outcome == Internal
	switch outcome {
	case Success:
		return Verdict{State: Succeeded, Budget: b}
	case Permanent:
		return failed(Rejected)
	case Forbidden:
		return failed(TargetRefused)
	case Internal:
		return again(RetryPolicy{}.withDefaults().backoff(b.Tries, jitter))
	case Lost:
		if b.Lost++; b.Lost >= maxLostOutcomes {
			return failed(OutcomesLost)
		}
		return again(0)
	}
	if b.Spent++; b.Spent >= p.Attempts {
		return failed(Exhausted)
	}
	wait := max(p.backoff(b.Spent, jitter), min(retryAfter, longestBackoff))
	if b.Truncates(now.Add(wait)) {
		return failed(Truncated)
	}
	return again(wait)
}
