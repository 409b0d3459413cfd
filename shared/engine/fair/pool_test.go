package fair_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

var (
	epoch     = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	standard  = fair.Quota{Weight: 1, Rate: 50, InFlight: 200}
	strict    = fair.Quota{Weight: 1, Rate: 50, InFlight: 200, StrictRate: true}
	unlimited = fair.Quota{Weight: 1, Rate: 1e6, InFlight: 10_000}
)

func newPool(slots int) *fair.Pool {
	return fair.NewPool(fair.Limits{Slots: slots, Headroom: 0.1}, fair.Floors{}, fair.ByShare)
}

// backlogged adds a tenant that has had work in the queues since the epoch.
func backlogged(pool *fair.Pool, name string, quota fair.Quota, queues ...fire.RunQueue) *fair.Tenant {
	t := pool.Add(name, quota, fair.Account{})
	for _, queue := range queues {
		pool.SetHead(t, queue, fair.Head{ReadyAt: epoch})
	}
	return t
}

// fill picks from endless backlogs until the pool refuses, and counts the picks by tier.
func fill(pool *fair.Pool, now time.Time) (picks [fire.Tiers]int) {
	for p, ok := pool.Pick(now); ok; p, ok = pool.Pick(now) {
		picks[p.Tier]++
		pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: epoch})
	}
	return picks
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want, cmpopts.EquateApprox(0, 1e-6)) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestCeilingsRoundDownToAtLeastOne(t *testing.T) {
	for limits, want := range map[fair.Limits][fire.Tiers]int{
		{Slots: 1000, Headroom: 0.1}: {1000, 900, 800, 700},
		{Slots: 10, Headroom: 0.1}:   {10, 9, 8, 7},
		{Slots: 15, Headroom: 0.1}:   {15, 13, 12, 10},
		{Slots: 1, Headroom: 0.1}:    {1, 1, 1, 1},
		{Slots: 10, Headroom: 0.5}:   {10, 5, 1, 1},
		{Slots: 10}:                  {10, 10, 10, 10},
	} {
		for tier := range fire.Tier(fire.Tiers) {
			expect(t, tier.String(), limits.Ceiling(tier), want[tier])
		}
	}
}

func TestEachTierLeavesRoomForTheOneAbove(t *testing.T) {
	pool := newPool(100)
	backlogged(pool, "backfill", unlimited, fire.BackfillQueue)
	expect(t, "backfill", fill(pool, epoch), [fire.Tiers]int{fire.TierBackfill: 70})
	backlogged(pool, "catch-up", unlimited, fire.CatchUpQueue)
	expect(t, "catch-up", fill(pool, epoch), [fire.Tiers]int{fire.TierCatchUp: 10})
	backlogged(pool, "past its rate", fair.Quota{Weight: 1, Rate: 1, InFlight: 200}, fire.ScheduledQueue)
	expect(t, "over-quota", fill(pool, epoch), [fire.Tiers]int{1, 9})
	backlogged(pool, "on-time", unlimited, fire.ScheduledQueue)
	expect(t, "on-time", fill(pool, epoch), [fire.Tiers]int{5})
}

func TestTheReserveIsForTenantsThatHoldFew(t *testing.T) {
	pool := newPool(100)
	backlogged(pool, "large", unlimited, fire.ScheduledQueue)
	expect(t, "large", fill(pool, epoch), [fire.Tiers]int{90})
	backlogged(pool, "small", unlimited, fire.ScheduledQueue)
	expect(t, "small", fill(pool, epoch), [fire.Tiers]int{5})
}

func TestANewReserveAppliesToTheBacklog(t *testing.T) {
	pool := fair.NewPool(fair.Limits{Slots: 5}, fair.Floors{}, fair.ByShare)
	pool.Add("busy", unlimited, fair.Account{InFlight: [fire.Lanes]int{90}})
	backlogged(pool, "small", unlimited, fire.ScheduledQueue)
	expect(t, "overfull", fill(pool, epoch), [fire.Tiers]int{})
	pool.SetLimits(fair.Limits{Slots: 100, Headroom: 0.1})
	expect(t, "enlarged", fill(pool, epoch), [fire.Tiers]int{5})
}

func TestScheduledFiresGoBeforeOlderRequests(t *testing.T) {
	pool, now := newPool(10), epoch.Add(time.Minute)
	pool.SetHead(backlogged(pool, "a", standard, fire.RequestedQueue), fire.ScheduledQueue, fair.Head{ReadyAt: now})
	for _, want := range []fire.RunQueue{fire.ScheduledQueue, fire.RequestedQueue} {
		p, _ := pool.Pick(now)
		expect(t, "queue", p.Queue, want)
	}
}

func TestANewcomerAlternatesAtOnce(t *testing.T) {
	pool, order := newPool(1), ""
	backlogged(pool, "a", unlimited, fire.ScheduledQueue)
	for i := range 10 {
		p, _ := pool.Pick(epoch)
		if i == 3 {
			backlogged(pool, "b", unlimited, fire.ScheduledQueue)
		}
		order += p.Tenant.Name()
		pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: epoch.Add(time.Duration(i-10) * time.Second)})
		pool.Release(p.Tenant, fair.Release{Held: time.Second}, epoch)
	}
	expect(t, "order", order, "aaaabababa")
}

func TestArrivalOrderKeepsOnlySlotsAndCaps(t *testing.T) {
	pool := fair.NewPool(fair.Limits{Slots: 10, Headroom: 0.1}, fair.Floors{}, fair.ByArrival)
	now := epoch.Add(time.Second)
	pool.SetHead(pool.Add("newer", unlimited, fair.Account{}), fire.ScheduledQueue, fair.Head{ReadyAt: now})
	backlogged(pool, "older", fair.Quota{Rate: 1, InFlight: 9}, fire.BackfillQueue)
	expect(t, "picks", fill(pool, now), [fire.Tiers]int{fire.TierOnTime: 1, fire.TierBackfill: 9})
}

func TestASuspendedPoolStartsNothing(t *testing.T) {
	pool := newPool(10)
	backlogged(pool, "a", standard, fire.ScheduledQueue)
	pool.SetLimits(fair.Limits{Slots: 10, Suspended: true})
	expect(t, "suspended", fill(pool, epoch), [fire.Tiers]int{})
	pool.SetLimits(fair.Limits{Slots: 10})
	expect(t, "resumed", fill(pool, epoch), [fire.Tiers]int{10})
}

func TestCallsForRemovedOrIdleTenantsChangeNothing(t *testing.T) {
	pool := newPool(10)
	gone, idle := backlogged(pool, "gone", standard, fire.ScheduledQueue), backlogged(pool, "idle", standard)
	fill(pool, epoch)
	pool.Remove(gone)
	pool.Remove(gone)
	pool.Release(gone, fair.Release{}, epoch)
	pool.Release(idle, fair.Release{}, epoch)
	pool.SetHead(gone, fire.ScheduledQueue, fair.Head{ReadyAt: epoch})
	expect(t, "picks", fill(pool, epoch), [fire.Tiers]int{})
	expect(t, "in flight", pool.InFlight(), [fire.Lanes]int{})
}

func TestWhyNamesTheLimit(t *testing.T) {
	type lanes = [fire.Lanes]int
	limits, empty := fair.Limits{Slots: 1000, Headroom: 0.1}, fair.Account{RefilledAt: epoch}
	for _, c := range []struct {
		pool    lanes
		quota   fair.Quota
		account fair.Account
		queue   fire.RunQueue
		want    string
	}{
		{lanes{999}, standard, fair.Account{}, fire.ScheduledQueue, "on-time queued"},
		{lanes{}, standard, empty, fire.ScheduledQueue, "over-quota queued"},
		{lanes{}, fair.Quota{Suspended: true}, fair.Account{}, fire.ScheduledQueue, "on-time tenant_suspended"},
		{lanes{1000}, standard, fair.Account{}, fire.RequestedQueue, "on-time pool_full"},
		{lanes{900}, standard, fair.Account{InFlight: lanes{100}}, fire.ScheduledQueue, "on-time headroom"},
		{lanes{991}, standard, fair.Account{InFlight: lanes{9}}, fire.ScheduledQueue, "on-time headroom"},
		{lanes{900}, standard, fair.Account{InFlight: lanes{11}}, fire.ScheduledQueue, "on-time headroom"},
		{lanes{899}, standard, fair.Account{InFlight: lanes{150}}, fire.ScheduledQueue, "on-time queued"},
		{lanes{850, 0, 100}, standard, fair.Account{InFlight: lanes{0, 0, 100}}, fire.ScheduledQueue, "on-time queued"},
		{lanes{900}, standard, empty, fire.ScheduledQueue, "over-quota tier_ceiling"},
		{lanes{700}, standard, fair.Account{}, fire.BackfillQueue, "backfill tier_ceiling"},
		{lanes{1000}, standard, fair.Account{InFlight: lanes{100, 20, 80}}, fire.ScheduledQueue, "on-time tenant_cap"},
		{lanes{}, strict, empty, fire.ScheduledQueue, "on-time rate_limit"},
		{lanes{}, standard, empty, fire.BackfillQueue, "backfill rate_limit"},
		{lanes{}, strict, fair.Account{CatchUpTokens: 5, RefilledAt: epoch}, fire.CatchUpQueue, "catch-up rate_limit"},
		{lanes{}, standard, empty, fire.CatchUpQueue, "catch-up catch_up_cap"},
		{lanes{0, 100}, standard, fair.Account{}, fire.CatchUpQueue, "catch-up catch_up_cap"},
		{lanes{0, 20}, standard, fair.Account{InFlight: lanes{0, 20}}, fire.CatchUpQueue, "catch-up catch_up_cap"},
		{lanes{140}, standard, fair.Account{InFlight: lanes{140}}, fire.BackfillQueue, "backfill backfill_cap"},
	} {
		tier, reason := fair.Why(limits, c.pool, c.quota, c.account, c.queue, epoch)
		expect(t, c.queue.String(), tier.String()+" "+string(reason), c.want)
	}
	limits.Suspended = true
	_, reason := fair.Why(limits, lanes{}, strict, empty, fire.ScheduledQueue, epoch)
	expect(t, "suspended pool", reason, fire.PoolSuspended)
}

func TestASlotsCycleAllocatesNothing(t *testing.T) {
	pool := crowdedPool(2000, 2000)
	cycle := func() {
		p, _ := pool.Pick(epoch)
		pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: epoch})
		pool.Release(p.Tenant, fair.Release{Held: time.Second}, epoch)
	}
	expect(t, "allocations", testing.AllocsPerRun(1000, cycle), 0)
}
