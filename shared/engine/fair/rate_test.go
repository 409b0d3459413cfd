package fair_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
)

// drain runs instant jobs from endless backlogs, waking only when told to, and counts them by queue.
func drain(pool *fair.Pool, length time.Duration) (started [fair.Queues]int) {
	for now, ok := epoch, true; ok && now.Sub(epoch) <= length; now, ok = pool.NextWake(now) {
		if p, picked := pool.Pick(now); picked {
			started[p.Queue]++
			pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: epoch})
			pool.Release(p.Tenant, fair.Release{Queue: p.Queue, Tier: p.Tier}, now)
		}
	}
	return started
}

func TestWhatTheBucketsAllowInTenSeconds(t *testing.T) {
	type counts = [fair.Queues]int
	slow := fair.Quota{Rate: 0.5, InFlight: 1, StrictRate: true}
	for name, c := range map[string]struct {
		quota  fair.Quota
		queues []fair.Queue
		want   counts
	}{
		"a strict bucket is shallow":         {strict, []fair.Queue{fair.Scheduled}, counts{513}},
		"requests may empty a strict bucket": {strict, []fair.Queue{fair.Requested}, counts{0, 513}},
		"backfill leaves the lower half":     {standard, []fair.Queue{fair.BackfillQueue}, counts{0, 0, 0, 525}},
		"catch-up has a bucket of its own":   {standard, []fair.Queue{fair.CatchUpQueue, fair.BackfillQueue}, counts{0, 0, 55, 525}},
		"strict catch-up spends from both":   {strict, []fair.Queue{fair.CatchUpQueue, fair.BackfillQueue}, counts{0, 0, 55, 458}},
		"scheduled fires come first":         {strict, []fair.Queue{fair.Scheduled, fair.Requested, fair.BackfillQueue}, counts{513}},
		"a bucket holds at least one token":  {slow, []fair.Queue{fair.Requested}, counts{0, 6}},
	} {
		pool := newPool(1000)
		backlogged(pool, "a", c.quota, c.queues...)
		expect(t, name, drain(pool, 10*time.Second+time.Millisecond), c.want)
	}
}

func TestAnUnusedSlotRefundsItsToken(t *testing.T) {
	for _, queue := range []fair.Queue{fair.Scheduled, fair.CatchUpQueue, fair.BackfillQueue} {
		pool := newPool(1000)
		tenant := backlogged(pool, "a", strict, queue)
		first, _ := pool.Pick(epoch)
		pool.SetHead(tenant, queue, fair.Head{ReadyAt: epoch})
		fill(pool, epoch)
		pool.Release(tenant, fair.Release{Queue: queue, Tier: first.Tier}, epoch)
		expect(t, "after a call", fill(pool, epoch)[first.Tier], 0)
		pool.Release(tenant, fair.Release{Queue: queue, Tier: first.Tier, Unused: true}, epoch)
		expect(t, "after no call", fill(pool, epoch)[first.Tier], 1)
	}
}

func TestANewRateAppliesToTheBacklog(t *testing.T) {
	pool, raised := newPool(1000), strict
	tenant := backlogged(pool, "a", strict, fair.Scheduled)
	fill(pool, epoch)
	raised.Rate = 100
	pool.SetQuota(tenant, raised, epoch.Add(125*time.Millisecond))
	expect(t, "half of the new bucket", fill(pool, epoch.Add(125*time.Millisecond)), [fair.Tiers]int{13})
}

func TestBecomingStrictShrinksTheBucket(t *testing.T) {
	pool := newPool(1000)
	tenant := backlogged(pool, "a", standard, fair.Scheduled)
	for range 25 {
		pool.Pick(epoch)
		pool.SetHead(tenant, fair.Scheduled, fair.Head{ReadyAt: epoch})
	}
	pool.SetQuota(tenant, strict, epoch)
	expect(t, "half of the new bucket", fill(pool, epoch), [fair.Tiers]int{6})
}

func TestTheLowerHalfOfTheBucketIsKeptForScheduledFires(t *testing.T) {
	pool := newPool(1000)
	tenant := backlogged(pool, "a", standard, fair.Requested)
	expect(t, "requests", fill(pool, epoch), [fair.Tiers]int{25, 175})
	for range 100 {
		pool.Release(tenant, fair.Release{}, epoch)
	}
	pool.SetHead(tenant, fair.Scheduled, fair.Head{ReadyAt: epoch})
	expect(t, "scheduled fires", fill(pool, epoch), [fair.Tiers]int{25, 75})
}

func TestAStrictBacklogIsPickedInSteps(t *testing.T) {
	pool := newPool(1000)
	backlogged(pool, "a", fair.Quota{Rate: 1000, InFlight: 1000, StrictRate: true}, fair.Requested)
	fill(pool, epoch)
	wake, _ := pool.NextWake(epoch)
	expect(t, "the next step", wake.Sub(epoch), 50*time.Millisecond)
	expect(t, "its picks", fill(pool, wake), [fair.Tiers]int{50})
}

func TestAClockThatStepsBackMintsNoTokens(t *testing.T) {
	pool, now := newPool(1000), epoch.Add(time.Minute)
	tenant := backlogged(pool, "a", strict, fair.Scheduled)
	fill(pool, now)
	pool.Release(tenant, fair.Release{Unused: true}, now.Add(-5*time.Second))
	expect(t, "the refund", fill(pool, now.Add(-5*time.Second)), [fair.Tiers]int{1})
	expect(t, "back at the same time", fill(pool, now), [fair.Tiers]int{})
}
