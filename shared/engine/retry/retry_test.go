package retry_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/retry"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

var instant = time.Date(2027, 2, 1, 2, 30, 0, 0, time.UTC)

func TestStatusesAreSortedIntoOutcomes(t *testing.T) {
	policy := fire.RetryPolicy{Statuses: []int{409}}
	for want, statuses := range map[fire.Outcome][]int{
		fire.Success:   {200, 202, 204, 299},
		fire.Transient: {408, 409, 429, 500, 503, 599},
		fire.Permanent: {101, 301, 304, 400, 401, 404, 410, 600},
	} {
		for _, status := range statuses {
			if got := retry.Classify(policy, status); got != want {
				t.Errorf("status %d is %s, want %s", status, got, want)
			}
		}
	}
}

func TestVerdicts(t *testing.T) {
	in := instant.Add
	for name, c := range map[string]struct {
		budget     store.RetryBudget
		outcome    fire.Outcome
		retryAfter time.Duration

		state       fire.State
		reason      fire.Reason
		wait        time.Duration
		spent, lost int
	}{
		"a success":         {outcome: fire.Success, state: fire.Succeeded},
		"a final answer":    {outcome: fire.Permanent, state: fire.Failed, reason: fire.Rejected},
		"a forbidden call":  {outcome: fire.Forbidden, state: fire.Failed, reason: fire.TargetRefused},
		"the first failure": {outcome: fire.Transient, state: fire.Waiting, reason: fire.BackingOff, wait: 5 * time.Second, spent: 1},
		"the seventh failure": {
			budget: store.RetryBudget{TargetFailures: 6}, outcome: fire.Transient,
			state: fire.Waiting, reason: fire.BackingOff, wait: 320 * time.Second, spent: 7,
		},
		"the eighth failure": {
			budget: store.RetryBudget{TargetFailures: 7}, outcome: fire.Transient,
			state: fire.Failed, reason: fire.Exhausted, spent: 8,
		},
		"Retry-After beyond the longest backoff": {
			outcome: fire.Transient, retryAfter: time.Hour,
			state: fire.Waiting, reason: fire.BackingOff, wait: time.Hour, spent: 1,
		},
		"Retry-After within the backoff": {
			outcome: fire.Transient, retryAfter: time.Second,
			state: fire.Waiting, reason: fire.BackingOff, wait: 5 * time.Second, spent: 1,
		},
		"Retry-After of a year": {
			outcome: fire.Transient, retryAfter: 365 * 24 * time.Hour,
			state: fire.Waiting, reason: fire.BackingOff, wait: 24 * time.Hour, spent: 1,
		},
		"Retry-After past the next due time": {
			budget: store.RetryBudget{Cutoff: in(time.Minute)}, outcome: fire.Transient, retryAfter: time.Hour,
			state: fire.Failed, reason: fire.Truncated, spent: 1,
		},
		"a retry just before the next due time": {
			budget: store.RetryBudget{Cutoff: in(5*time.Second + 1)}, outcome: fire.Transient,
			state: fire.Waiting, reason: fire.BackingOff, wait: 5 * time.Second, spent: 1,
		},
		"a retry at the next due time": {
			budget: store.RetryBudget{Cutoff: in(5 * time.Second)}, outcome: fire.Transient,
			state: fire.Failed, reason: fire.Truncated, spent: 1,
		},
		"a failure after a fault of ours": {
			budget: store.RetryBudget{Cutoff: instant, CutoffWaived: true}, outcome: fire.Transient,
			state: fire.Failed, reason: fire.Truncated, spent: 1,
		},
		"a fault of ours past the next due time": {
			budget: store.RetryBudget{Tries: 1, TargetFailures: 7, Cutoff: instant}, outcome: fire.Internal,
			state: fire.Waiting, reason: fire.BackingOff, wait: 5 * time.Second, spent: 7,
		},
		"the second lost outcome": {
			budget: store.RetryBudget{TargetFailures: 7, Lost: 1, Cutoff: instant}, outcome: fire.Lost,
			state: fire.Waiting, reason: fire.BackingOff, spent: 7, lost: 2,
		},
		"the third lost outcome": {
			budget: store.RetryBudget{Lost: 2}, outcome: fire.Lost,
			state: fire.Failed, reason: fire.OutcomesLost, lost: 3,
		},
	} {
		v := retry.Judge(fire.RetryPolicy{}, c.budget, c.outcome, c.retryAfter, instant, 0)
		if v.State != c.state || v.Reason != c.reason || v.Budget.TargetFailures != c.spent || v.Budget.Lost != c.lost {
			t.Errorf("%s: got %+v, want %s (%s) with %d spent and %d lost", name, v, c.state, c.reason, c.spent, c.lost)
		}
		if v.State == fire.Waiting && (!v.RetryAt.Equal(in(c.wait)) || v.Budget.Truncates(v.RetryAt)) {
			t.Errorf("%s: got %+v, want a retry that may start after %s", name, v, c.wait)
		}
	}
}

func randomPolicy(random *rand.Rand) fire.RetryPolicy {
	least := time.Millisecond << random.IntN(26)
	return fire.RetryPolicy{
		Attempts: 1 + random.IntN(100), MinBackoff: span.Duration(least),
		MaxBackoff: span.Duration(min(least<<random.IntN(12), 24*time.Hour)),
	}
}

func TestBackoffDoublesWithinThePolicysBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		policy := randomPolicy(random)
		least, most := policy.MinBackoff.Std(), policy.MaxBackoff.Std()
		for spent, nominal := 0, least; spent < policy.Attempts-1; spent, nominal = spent+1, min(2*nominal, most) {
			wait := retry.Judge(policy, store.RetryBudget{TargetFailures: spent}, fire.Transient, 0, instant, random.Float64()).RetryAt.Sub(instant)
			if wait < least || wait > most || (wait-nominal).Abs() > nominal/4 {
				t.Fatalf("%+v waits %s after failure %d, want about %s", policy, wait, spent+1, nominal)
			}
		}
	}
}

// Without this, fires that failed together would come back together for good.
func TestJitterSpreadsEvenTheLongestBackoff(t *testing.T) {
	policy := fire.RetryPolicy{Attempts: 100}
	for spent := range 99 {
		budget := store.RetryBudget{TargetFailures: spent}
		low := retry.Judge(policy, budget, fire.Transient, 0, instant, 0).RetryAt.Sub(instant)
		high := retry.Judge(policy, budget, fire.Transient, 0, instant, 0.999).RetryAt.Sub(instant)
		if high-low < low/5 {
			t.Errorf("after failure %d the wait is between %s and %s", spent+1, low, high)
		}
	}
}

func TestNoRunOfOutcomesPassesTheBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	outcomes := []fire.Outcome{fire.Transient, fire.Transient, fire.Transient, fire.Transient, fire.Internal, fire.Lost}
	endings := map[fire.Reason]int{}
	for range 2000 {
		policy := fire.RetryPolicy{Attempts: 1 + random.IntN(12)}
		cutoff := instant.Add(time.Second << random.IntN(14))
		v, seen := retry.Verdict{State: fire.Waiting, RetryAt: instant, Budget: store.RetryBudget{Cutoff: cutoff}}, map[fire.Outcome]int{}
		for v.State == fire.Waiting {
			outcome := outcomes[random.IntN(len(outcomes))]
			seen[outcome]++
			v.Budget.Tries++
			v = retry.Judge(policy, v.Budget, outcome, 0, v.RetryAt, random.Float64())
			if v.State == fire.Waiting && outcome == fire.Transient && !v.RetryAt.Before(cutoff) {
				t.Fatalf("a retry is planned for %s, past %s", v.RetryAt, cutoff)
			}
			if v.Reason == fire.Truncated && outcome != fire.Transient {
				t.Fatalf("a fault of ours (%s) was truncated", outcome)
			}
		}
		if (v.Reason == fire.Exhausted) != (seen[fire.Transient] == policy.Attempts) || (v.Reason == fire.OutcomesLost) != (seen[fire.Lost] == 3) {
			t.Fatalf("with %d attempts, %v ended as %s", policy.Attempts, seen, v.Reason)
		}
		endings[v.Reason]++
	}
	if len(endings) != 3 {
		t.Errorf("endings = %v, want some exhausted, some truncated and some lost", endings)
	}
}
