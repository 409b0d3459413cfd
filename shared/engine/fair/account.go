package fair

import (
	"math"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// Account holds a tenant's counters. It is stored as it is; the zero value is
// a new tenant with full buckets.
type Account struct {
	InFlight [fire.Lanes]int
	Service  [fire.Lanes]float64 // slot-seconds per unit of weight

	// The levels of the main and catch-up buckets at RefilledAt, which arming can move into the future.
	Tokens, CatchUpTokens float64
	RefilledAt            time.Time
}

// maxRefillTime keeps the wait for a token within a Duration at any rate.
const maxRefillTime = 100 * 365 * 24 * time.Hour

const (
	// A strict bucket holds one token and this many seconds of the rate: 13.5 tokens
	// at 50 a second. Less would overflow during a slow round, and more would give
	// out slots that then idle while the runner paces their calls.
	strictDepth = 0.25
	// strictStep is the least time between the picks of a strict backlog. Picks
	// made together are claimed together, and each claim writes the tenant's one rate window.
	strictStep = 50 * time.Millisecond
)

func (q *Quota) depth() float64 {
	if q.StrictRate {
		return 1 + q.Rate*strictDepth
	}
	return max(1, q.Rate)
}

func (q *Quota) catchUpRate() float64  { return q.Rate * fire.CatchUpFraction }
func (q *Quota) catchUpDepth() float64 { return max(1, q.catchUpRate()) }

// usesMainBucket reports whether work of the tier takes a token from the main bucket.
func (q *Quota) usesMainBucket(tier fire.Tier) bool {
	return tier == fire.TierOnTime || tier == fire.TierBackfill || tier == fire.TierCatchUp && q.StrictRate
}

// mainTokenAt returns the time from which the main bucket can pay for the head of
// the queue. Every rate decision compares against this one time, so a tenant
// that is woken for a token always finds it.
func (a *Account) mainTokenAt(q *Quota, queue fire.RunQueue) time.Time {
	need := 1.0
	if queue != fire.ScheduledQueue && !q.StrictRate {
		need = min(q.depth(), q.depth()/2+1) // the lower half is kept for scheduled fires
	}
	if a.RefilledAt.IsZero() || a.Tokens >= need-tolerance {
		return time.Time{}
	}
	at := a.RefilledAt.Add(refillTime(need-a.Tokens, q.Rate))
	if q.StrictRate {
		return at.Add(strictStep - 1).Truncate(strictStep)
	}
	return at
}

// allTokensAt is mainTokenAt for every bucket that the queue uses.
func (a *Account) allTokensAt(q *Quota, queue fire.RunQueue) time.Time {
	var at time.Time
	if q.usesMainBucket(queue.Tier()) {
		at = a.mainTokenAt(q, queue)
	}
	if queue == fire.CatchUpQueue && !a.RefilledAt.IsZero() {
		at = span.Later(at, a.RefilledAt.Add(refillTime(1-a.CatchUpTokens, q.catchUpRate())))
	}
	return at
}

// refillTime is negative when the tokens are already there.
func refillTime(missing, rate float64) time.Duration {
	nanoseconds := math.Ceil((missing - tolerance) / rate * float64(time.Second))
	return time.Duration(max(-float64(maxRefillTime), min(nanoseconds, float64(maxRefillTime))))
}

// takeTokens pays for work of the tier that starts at start, which is later
// than now when the work is armed. Negative tokens are a refund.
func (a *Account) takeTokens(q *Quota, tier fire.Tier, tokens float64, now, start time.Time) {
	catchUp := a.refill(q, now, start)
	if q.usesMainBucket(tier) {
		a.Tokens = min(q.depth(), a.Tokens-tokens)
	}
	if tier == fire.TierCatchUp {
		catchUp = min(q.catchUpDepth(), catchUp-tokens)
	}
	a.setCatchUpTokens(q, catchUp, now)
}

// resize leaves each bucket as full, in proportion, as it was.
func (a *Account) resize(from, to *Quota, now time.Time) {
	if a.RefilledAt.IsZero() || from.Rate == to.Rate && from.StrictRate == to.StrictRate {
		return
	}
	catchUp := a.refill(from, now, now)
	a.Tokens *= to.depth() / from.depth()
	a.setCatchUpTokens(to, catchUp*to.catchUpDepth()/from.catchUpDepth(), now)
}

// refill brings the main bucket up to until. It returns what the catch-up
// bucket holds now, which the caller must hand to setCatchUpTokens.
func (a *Account) refill(q *Quota, now, until time.Time) float64 {
	if a.RefilledAt.IsZero() {
		a.Tokens, a.RefilledAt = q.depth(), until
		return q.catchUpDepth()
	}
	catchUp := min(q.catchUpDepth(), a.CatchUpTokens+q.catchUpRate()*now.Sub(a.RefilledAt).Seconds())
	until = span.Later(until, a.RefilledAt)
	a.Tokens = min(q.depth(), a.Tokens+q.Rate*until.Sub(a.RefilledAt).Seconds())
	a.RefilledAt = until
	return catchUp
}

// setCatchUpTokens stores the level that the bucket would reach by RefilledAt if it
// had no top. Readers subtract that refill again, so moving RefilledAt into the
// future for an armed fire does not change the pace of catch-up.
func (a *Account) setCatchUpTokens(q *Quota, level float64, now time.Time) {
	a.CatchUpTokens = level + q.catchUpRate()*a.RefilledAt.Sub(now).Seconds()
}
