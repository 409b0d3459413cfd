package fair_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func withWeight(weight float64) fair.Quota {
	quota := unlimited
	quota.Weight = weight
	return quota
}

func free(pool *fair.Pool, slots int) int { return slots - sum(pool.InFlight()) }

// holding adds a tenant that has on-time work in flight and more waiting.
func holding(pool *fair.Pool, name string, weight float64, slots int, service float64) *fair.Tenant {
	t := pool.Add(name, withWeight(weight), fair.Account{InFlight: [fire.Lanes]int{slots}, Service: [fire.Lanes]float64{service}})
	pool.SetHead(t, fire.ScheduledQueue, fair.Head{ReadyAt: epoch})
	return t
}

// occupy takes slots for a tenant that wants no more.
func occupy(pool *fair.Pool, inFlight [fire.Lanes]int) {
	pool.Add("occupier", unlimited, fair.Account{InFlight: inFlight})
}

func TestACrowdThatHangsTogetherLeavesSlotsFree(t *testing.T) {
	for tenants, want := range map[int]int{10: 90, 100: 9} {
		pool := newPool(1000)
		for i := range tenants {
			backlogged(pool, strconv.Itoa(i), unlimited, fire.ScheduledQueue)
		}
		fill(pool, epoch)
		expect(t, "free beside "+strconv.Itoa(tenants), free(pool, 1000), want)
	}
}

func TestTenantsThatArriveInTurnEachTakeHalfOfTheReserve(t *testing.T) {
	pool := newPool(1000)
	var recordPick []int
	for free(pool, 1000) > 0 {
		backlogged(pool, strconv.Itoa(len(recordPick)), fair.Quota{Rate: 1e6, InFlight: 200}, fire.ScheduledQueue)
		recordPick = append(recordPick, fill(pool, epoch)[fire.TierOnTime])
	}
	expect(t, "slots", recordPick, []int{200, 200, 200, 200, 100, 50, 25, 13, 6, 3, 2, 1})
}

func TestTheReserveGoesAheadOfNobodyWithLessLoad(t *testing.T) {
	pool := newPool(100)
	holding(pool, "heavy", 29, 87, 0)
	light := holding(pool, "light", 1, 3, 0)
	fill(pool, epoch)
	expect(t, "level with the heavy tenant, and then ahead of it", light.Account().InFlight[fire.OnTimeLane], 4)
}

func TestTheFloorWaitsForARefusedTenantThatHoldsFew(t *testing.T) {
	for held, want := range map[int]float64{9: 2, 10: 7} {
		pool := newPool(100)
		occupy(pool, [fire.Lanes]int{99 - held})
		holding(pool, "refused", 1, held, 2)
		holding(pool, "winner", 1, 0, 7)
		expect(t, "picks", fill(pool, epoch), [fire.Tiers]int{1})
		expect(t, "floor beside a tenant that holds "+strconv.Itoa(held), pool.Floors()[fire.OnTimeLane], want)
	}
}

func TestArmingStaysOutOfTheReserve(t *testing.T) {
	pool, due := fair.NewPool(fair.Limits{Slots: 100, Headroom: 0.8}, fair.Floors{}, fair.ByShare), epoch.Add(armAhead)
	upcoming(pool, "a", unlimited, due)
	expect(t, "armed", len(armAll(pool, due)), 20)
}

func TestEachTenantGetsOneSlotAboveALowerLanesCeiling(t *testing.T) {
	type picks = [fire.Tiers]int
	for name, c := range map[string]struct {
		slots, used, tenants int
		want                 picks
	}{
		"one in each lane":           {1000, 900, 1, picks{0, 0, 1, 1}},
		"a quarter of the reserve":   {1000, 800, 99, picks{0, 0, 25, 25}},
		"until half of it is left":   {1000, 940, 7, picks{0, 0, 7, 3}},
		"half of it is left already": {1000, 950, 1, picks{}},
		"a small reserve":            {30, 24, 5, picks{0, 0, 1, 1}},
		"the last slot stays free":   {20, 18, 1, picks{0, 0, 1}},
		"a pool under 20 slots":      {19, 15, 1, picks{}},
	} {
		pool := newPool(c.slots)
		occupy(pool, [fire.Lanes]int{c.used})
		for i := range c.tenants {
			backlogged(pool, strconv.Itoa(i), unlimited, fire.CatchUpQueue, fire.BackfillQueue)
		}
		expect(t, name, fill(pool, epoch), c.want)
	}
}

func TestATenantsOwnFloodStopsItsBackfill(t *testing.T) {
	pool := newPool(100)
	flood := backlogged(pool, "flood", unlimited, fire.RequestedQueue, fire.BackfillQueue)
	expect(t, "with on-time work waiting", fill(pool, epoch), [fire.Tiers]int{90})
	pool.SetHead(flood, fire.RequestedQueue, fair.Head{ReadyAt: epoch.Add(time.Hour)})
	expect(t, "with none ready", fill(pool, epoch), [fire.Tiers]int{fire.TierBackfill: 1})
}
