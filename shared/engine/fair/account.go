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

	// The buckets as of RefilledAt, which arming can move into the future.
	Tokens, CatchUpTokens float64
	RefilledAt            time.Time
}

// longestRefill keeps the wait for a token within a Duration at any rate.
const longestRefill = 100 * 365 * 24 * time.Hour

const (
	// A strict bucket holds one token and this many seconds of the rate. That is
	// enough for a slow round to lose none, and few picks have to wait for the
	// rate again where the calls are sent.
	strictDepth = 0.25
	// strictStep is the least time between the picks of a strict backlog. It
	// gathers them into few claims, each of which writes the tenant's one row of calls.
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

// drawsOnRate reports whether work of the tier spends from the main bucket.
func (q *Quota) drawsOnRate(tier fire.Tier) bool {
	return tier == fire.TierOnTime || tier == fire.TierBackfill || tier == fire.TierCatchUp && q.StrictRate
}

// tokenAt returns the time from which the main bucket can pay for the head of
// the queue. Every rate decision compares against this one time, so a tenant
// that is woken for a token always finds it.
func (a *Account) tokenAt(q *Quota, queue fire.RunQueue) time.Time {
	need := 1.0
	if queue != fire.ScheduledQueue && !q.StrictRate {
		need = min(q.depth(), q.depth()/2+1)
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

// tokensAt is tokenAt for every bucket that the queue spends from.
func (a *Account) tokensAt(q *Quota, queue fire.RunQueue) time.Time {
	var at time.Time
	if q.drawsOnRate(queue.Tier()) {
		at = a.tokenAt(q, queue)
	}
	if queue == fire.CatchUpQueue && !a.RefilledAt.IsZero() {
		at = span.Later(at, a.RefilledAt.Add(refillTime(1-a.CatchUpTokens, q.catchUpRate())))
	}
	return at
}

// refillTime is negative when the tokens are already there.
func refillTime(missing, rate float64) time.Duration {
	nanoseconds := math.Ceil((missing - tolerance) / rate * float64(time.Second))
	return time.Duration(max(-float64(longestRefill), min(nanoseconds, float64(longestRefill))))
}

// spend takes tokens for work of the tier that starts at start, which is later
// than now when the work is armed. Negative tokens are a refund.
func (a *Account) spend(q *Quota, tier fire.Tier, tokens float64, now, start time.Time) {
	catchUp := a.refill(q, now, start)
	if q.drawsOnRate(tier) {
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

// setCatchUpTokens projects the present level to RefilledAt without a cap.
// Readers project it back, so arming leaves the pace of catch-up alone.
func (a *Account) setCatchUpTokens(q *Quota, level float64, now time.Time) {
	a.CatchUpTokens = level + q.catchUpRate()*a.RefilledAt.Sub(now).Seconds()
}
