package fair_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

// drain runs instant jobs from endless backlogs, waking only when told to, and counts them by queue.
func drain(pool *fair.Pool, length time.Duration) (started [fire.RunQueues]int) {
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
	type counts = [fire.RunQueues]int
	slow := fair.Quota{Rate: 0.5, InFlight: 1, StrictRate: true}
	for name, c := range map[string]struct {
		quota  fair.Quota
		queues []fire.RunQueue
		want   counts
	}{
		"a strict bucket is shallow":         {strict, []fire.RunQueue{fire.ScheduledQueue}, counts{513}},
		"requests may empty a strict bucket": {strict, []fire.RunQueue{fire.RequestedQueue}, counts{0, 513}},
		"backfill leaves the lower half":     {standard, []fire.RunQueue{fire.BackfillQueue}, counts{0, 0, 0, 525}},
		"catch-up has a bucket of its own":   {standard, []fire.RunQueue{fire.CatchUpQueue, fire.BackfillQueue}, counts{0, 0, 55, 525}},
		"strict catch-up uses both":          {strict, []fire.RunQueue{fire.CatchUpQueue, fire.BackfillQueue}, counts{0, 0, 55, 458}},
		"scheduled fires come first":         {strict, []fire.RunQueue{fire.ScheduledQueue, fire.RequestedQueue, fire.BackfillQueue}, counts{513}},
		"a bucket holds at least one token":  {slow, []fire.RunQueue{fire.RequestedQueue}, counts{0, 6}},
	} {
		pool := newPool(1000)
		backlogged(pool, "a", c.quota, c.queues...)
		expect(t, name, drain(pool, 10*time.Second+time.Millisecond), c.want)
	}
}

func TestAnUnusedSlotRefundsItsToken(t *testing.T) {
	for _, queue := range []fire.RunQueue{fire.ScheduledQueue, fire.CatchUpQueue, fire.BackfillQueue} {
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
	tenant := backlogged(pool, "a", strict, fire.ScheduledQueue)
	fill(pool, epoch)
	raised.Rate = 100
	pool.SetQuota(tenant, raised, epoch.Add(125*time.Millisecond))
	expect(t, "half of the new bucket", fill(pool, epoch.Add(125*time.Millisecond)), [fire.Tiers]int{13})
}

func TestBecomingStrictShrinksTheBucket(t *testing.T) {
	pool := newPool(1000)
	tenant := backlogged(pool, "a", standard, fire.ScheduledQueue)
	for range 25 {
		pool.Pick(epoch)
		pool.SetHead(tenant, fire.ScheduledQueue, fair.Head{ReadyAt: epoch})
	}
	pool.SetQuota(tenant, strict, epoch)
	expect(t, "half of the new bucket", fill(pool, epoch), [fire.Tiers]int{6})
}

func TestTheLowerHalfOfTheBucketIsKeptForScheduledFires(t *testing.T) {
	pool := newPool(1000)
	tenant := backlogged(pool, "a", standard, fire.RequestedQueue)
	expect(t, "requests", fill(pool, epoch), [fire.Tiers]int{25, 175})
	for range 100 {
		pool.Release(tenant, fair.Release{}, epoch)
	}
	pool.SetHead(tenant, fire.ScheduledQueue, fair.Head{ReadyAt: epoch})
	expect(t, "scheduled fires", fill(pool, epoch), [fire.Tiers]int{25, 75})
}

func TestAStrictBacklogIsPickedInSteps(t *testing.T) {
	pool := newPool(1000)
	backlogged(pool, "a", fair.Quota{Rate: 1000, InFlight: 1000, StrictRate: true}, fire.RequestedQueue)
	fill(pool, epoch)
	wake, _ := pool.NextWake(epoch)
	expect(t, "the next step", wake.Sub(epoch), 50*time.Millisecond)
	expect(t, "its picks", fill(pool, wake), [fire.Tiers]int{50})
}

func TestAClockThatStepsBackAddsNoTokens(t *testing.T) {
	pool, now := newPool(1000), epoch.Add(time.Minute)
	tenant := backlogged(pool, "a", strict, fire.ScheduledQueue)
	fill(pool, now)
	pool.Release(tenant, fair.Release{Unused: true}, now.Add(-5*time.Second))
	expect(t, "the refund", fill(pool, now.Add(-5*time.Second)), [fire.Tiers]int{1})
	expect(t, "back at the same time", fill(pool, now), [fire.Tiers]int{})
}
