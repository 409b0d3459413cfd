package fair_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

const benchSlots = 1000

// crowdedPool returns a pool in which every tenant has work ready, and every one
// past the eligible count is at its in-flight cap.
func crowdedPool(tenants, eligible int) *fair.Pool {
	pool := fair.NewPool(fair.Limits{Slots: benchSlots, Headroom: 0.1}, fair.Floors{}, fair.ByShare)
	for i := range tenants {
		quota := fair.Quota{Weight: float64(1 + i%4), Rate: 1e6, InFlight: 200}
		if i >= eligible {
			quota.InFlight = 0
		}
		pool.SetHead(pool.Add(strconv.Itoa(i), quota, fair.Account{}), fire.ScheduledQueue, fair.Head{ReadyAt: epoch})
	}
	return pool
}

// BenchmarkSlot measures a slot's whole cycle in a full pool: Release, then
// Pick and SetHead until Pick returns false.
func BenchmarkSlot(b *testing.B) {
	for _, size := range []struct{ tenants, eligible int }{{100, 100}, {10_000, 10_000}, {10_000, 100}, {100_000, 100_000}} {
		b.Run(fmt.Sprintf("tenants=%d/eligible=%d", size.tenants, size.eligible), func(b *testing.B) {
			pool, now := crowdedPool(size.tenants, size.eligible), epoch
			random := rand.New(rand.NewPCG(1, 2))
			running := make([]*fair.Tenant, 0, benchSlots)
			fill := func() {
				for p, ok := pool.Pick(now); ok; p, ok = pool.Pick(now) {
					pool.SetHead(p.Tenant, p.Queue, fair.Head{ReadyAt: now})
					running = append(running, p.Tenant)
				}
				if len(running) < benchSlots*9/10 {
					b.Fatal("a slot outside the reserve went unused")
				}
			}
			fill()
			b.ReportAllocs()
			for b.Loop() {
				now = now.Add(time.Millisecond)
				slot := random.IntN(len(running))
				pool.Release(running[slot], fair.Release{Held: time.Duration(random.Int64N(2e9))}, now)
				running[slot] = running[len(running)-1]
				running = running[:len(running)-1]
				fill()
			}
		})
	}
}
