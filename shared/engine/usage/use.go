// Package usage keeps the hourly sums that the share report reads: how long each
// tenant held slots, and how long its work waited.
//
// An attempt that ends adds its own times exactly. Work that waits for long, or
// never runs, would be missed that way, so a [Sampler] looks at the queues too.
package usage

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// Deleted is the name under which the sums of deleted tenants are kept together,
// so that a pool's past does not shrink. No tenant has it.
const Deleted = ""

// Add adds the figures of more to sum, whose weight stays.
func Add(sum, more *store.HourlyUsage) {
	sum.Attempts += more.Attempts
	sum.Succeeded += more.Succeeded
	sum.CatchUp += more.CatchUp
	sum.SlotSeconds += more.SlotSeconds
	sum.WaitSeconds += more.WaitSeconds
	sum.SeenSeconds += more.SeenSeconds
	sum.MostSeen = max(sum.MostSeen, more.MostSeen)
	sum.Since, sum.SeenUntil = span.Earlier(sum.Since, more.Since), span.Later(sum.SeenUntil, more.SeenUntil)
}

// Empty returns a tenant's row for an hour, with nothing counted.
func Empty(pool string, hour time.Time, tenant string, retention time.Duration) *store.HourlyUsage {
	end := hour.Add(time.Hour)
	return &store.HourlyUsage{Pool: pool, Hour: hour, Tenant: tenant, Since: end, Expires: end.Add(retention)}
}

// Hold counts the part of a call that lies in the row's hour.
func Hold(u *store.HourlyUsage, from, to time.Time) { u.SlotSeconds += cover(u, from, to) }

// cover returns the seconds of [from, to) that lie in the row's hour, and notes their start.
func cover(u *store.HourlyUsage, from, to time.Time) float64 {
	from, to = span.Later(from, u.Hour), span.Earlier(to, u.Hour.Add(time.Hour))
	if to.Before(from) {
		return 0
	}
	u.Since = span.Earlier(u.Since, from)
	return to.Sub(from).Seconds()
}

// Queue is the on-time work of a tenant that is due and has no slot.
type Queue struct {
	Fires int64
	// Since is when the oldest of them became due.
	Since time.Time
}

// QueueOf takes the two on-time queues together.
func QueueOf(c *store.Counter, due store.DueCounts) (waiting Queue) {
	for q := range fire.RunQueue(fire.RunQueues) {
		if q.Lane() != fire.OnTimeLane || due[q] == 0 {
			continue
		}
		if waiting.Fires == 0 || c.Head[q].Before(waiting.Since) {
			waiting.Since = c.Head[q]
		}
		waiting.Fires += due[q]
	}
	return waiting
}

// See counts a queue as it is at now for the part of the row's hour that has not
// been counted yet. Seeing it twice therefore adds nothing.
func See(u *store.HourlyUsage, q Queue, now time.Time) {
	from, to := span.Later(q.Since, u.SeenUntil), span.Earlier(now, u.Hour.Add(time.Hour))
	if now.Sub(u.SeenUntil) < samplePeriod*3/2 {
		from = u.SeenUntil // work waited at the last look too, though perhaps other fires
	}
	if q.Fires > 0 && to.After(from) {
		u.SeenSeconds += float64(q.Fires) * cover(u, from, to)
		u.MostSeen, u.SeenUntil = max(u.MostSeen, q.Fires), to
	}
}

// Waited is the seconds that work waited in the row's hour. Each of the two
// measures misses some, and they overlap, so the greater counts.
func Waited(u *store.HourlyUsage) float64 { return max(u.WaitSeconds, u.SeenSeconds) }
