// Package retry decides what follows an attempt: success, failure, or another
// attempt and when. It is pure: the caller gives the time and the randomness.
package retry

import (
	"net/http"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const maxLostOutcomes = 3

// Classify returns the outcome of an attempt whose target answered with status.
func Classify(policy fire.RetryPolicy, status int) fire.Outcome {
	switch {
	case status/100 == 2:
		return fire.Success
	case status/100 == 5, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests,
		slices.Contains(policy.Statuses, status):
		return fire.Transient
	default:
		return fire.Permanent
	}
}

// Verdict is what becomes of a fire after an attempt.
type Verdict struct {
	State   fire.State
	Reason  fire.Reason
	RetryAt time.Time // set when State is Waiting
	Budget  store.RetryBudget
}

// Judge decides what follows an attempt that ended at now. retryAfter is the
// wait that the target asked for, and jitter a random fraction in [0, 1).
// Only the target's own failures count against the policy's attempts.
func Judge(policy fire.RetryPolicy, b store.RetryBudget, outcome fire.Outcome, retryAfter time.Duration, now time.Time, jitter float64) Verdict {
	policy = policy.WithDefaults()
	failed := func(r fire.Reason) Verdict { return Verdict{State: fire.Failed, Reason: r, Budget: b} }
	again := func(wait time.Duration) Verdict {
		return Verdict{State: fire.Waiting, Reason: fire.BackingOff, RetryAt: now.Add(wait), Budget: b}
	}
	b.CutoffWaived = outcome == fire.Lost || outcome == fire.Internal
	switch outcome {
	case fire.Success:
		return Verdict{State: fire.Succeeded, Budget: b}
	case fire.Permanent:
		return failed(fire.Rejected)
	case fire.Forbidden:
		return failed(fire.TargetRefused)
	case fire.Internal:
		return again(backoff(fire.RetryPolicy{}.WithDefaults(), b.Tries, jitter))
	case fire.Lost:
		if b.Lost++; b.Lost >= maxLostOutcomes {
			return failed(fire.OutcomesLost)
		}
		return again(0)
	}
	if b.TargetFailures++; b.TargetFailures >= policy.Attempts {
		return failed(fire.Exhausted)
	}
	wait := max(backoff(policy, b.TargetFailures, jitter), min(retryAfter, fire.LongestBackoff))
	if b.Truncates(now.Add(wait)) {
		return failed(fire.Truncated)
	}
	return again(wait)
}

// backoff is the wait after the given number of failures. By default that is
// 5 s, 10 s, 20 s and so on, each lengthened by up to a quarter. At the policy's
// longest wait, jitter shortens it instead: 10 minutes become 8 to 10.
func backoff(policy fire.RetryPolicy, failures int, jitter float64) time.Duration {
	least, most := policy.MinBackoff.Std(), policy.MaxBackoff.Std()
	wait := least
	for i := 1; i < failures && wait < most; i++ {
		wait *= 2
	}
	high := min(wait+wait/4, most)
	low := max(min(wait, high-high/5), least)
	return low + time.Duration(jitter*float64(high-low))
}
