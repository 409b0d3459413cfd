package verify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// capDelay is how long a dispatcher may seem to go on under a cap that was
// lowered: its letter takes a moment, and clocks differ.
const capDelay = time.Minute

func (p *poolCheck) checkSlots() error {
	p.slots, p.released = map[string][]*store.Slot{}, map[string][]store.Release{}
	for _, r := range p.mail.Releases[p.pool] {
		p.released[r.Tenant] = append(p.released[r.Tenant], r)
	}
	var all []*store.Slot
	slotsErr := store.Each(p.r, store.Slots, table.Range{Prefix: table.Key{p.pool}}, func(s *store.Slot) {
		all, p.slots[s.Tenant] = append(all, s), append(p.slots[s.Tenant], s)
	})
	pool, poolErr := store.Pools.Get(p.r, p.pool)
	lease, leaseErr := store.Leases.Get(p.r, p.pool)
	if err := cmp.Or(slotsErr, poolErr, leaseErr); err != nil || pool == nil {
		return err
	}
	lease = cmp.Or(lease, &store.Lease{})
	if !lease.Until.After(p.now) {
		p.note("no dispatcher is running pool %s", p.pool)
	}
	p.equalInFlight(lease.InFlight, p.mail.Releases[p.pool], all)
	return checkCap(p.findings, p.r, store.PoolScope(p.pool), all, pool.Slots, func(before wire.Pool) int { return before.Slots })
}

func (t *tenantCheck) loadAttempts() error {
	t.attempts = slices.Clone(t.slots[t.tenant])
	for page := (table.Range{Prefix: table.Key{t.tenant}, Limit: store.PageRows}); ; {
		rows, err := store.ReclaimedByTenant.Scan(t.r, page)
		for _, a := range rows {
			t.attempts, page.After = append(t.attempts, &a.Slot), table.Key{a.Pool, a.Serial}
		}
		if err != nil || len(rows) < page.Limit {
			return err
		}
	}
}

func (t *tenantCheck) checkInFlight() error {
	held := t.slots[t.tenant]
	t.equalInFlight(t.counter.InFlight, t.released[t.tenant], held)
	return checkCap(t.findings, t.r, t.tenant, held, t.row.MaxInFlight, func(before wire.Tenant) int { return before.Quotas.InFlight })
}

func (f findings) equalInFlight(counted [fair.Lanes]int, released []store.Release, slots []*store.Slot) {
	var rows [fair.Lanes]int64
	for _, r := range released {
		counted[r.Queue.Lane()]--
	}
	for _, s := range slots {
		rows[s.Queue.Lane()]++
	}
	for lane := range fair.Lane(fair.Lanes) {
		f.equal(lane.String()+" in flight", int64(counted[lane]), rows[lane])
	}
}

// checkCap excuses an excess if the cap allowed it when the last slot was given.
// capOf finds the cap in the earlier state that an audit entry records.
func checkCap[T any](f findings, r table.Reader, scope string, held []*store.Slot, limit int, capOf func(T) int) error {
	if len(held) <= limit {
		return nil
	}
	var newest time.Time
	for _, s := range held {
		if s.StartAt.After(newest) {
			newest = s.StartAt
		}
	}
	lowered := false
	since := table.Range{Prefix: table.Key{scope}, Through: table.Key{newest.Add(-capDelay)}}
	err := store.Each(r, store.Audit, since, func(e *store.AuditEntry) {
		var before T
		lowered = lowered || json.Unmarshal([]byte(e.Before), &before) == nil && capOf(before) >= len(held)
	})
	if lowered {
		f.note("%s holds %d slots from before its cap was lowered to %d", cmp.Or(f.tenant, "pool "+f.pool), len(held), limit)
	} else {
		f.broken(caps, "%d slots are held, and the cap is %d", len(held), limit)
	}
	return err
}

func (t *tenantCheck) checkGates() error {
	inside := map[string]int64{}
	for _, s := range t.attempts {
		inside[s.OverlapGate]++
		inside[s.KeyGate]++
	}
	delete(inside, "")
	err := store.Each(t.r, store.Gates, t.own(), func(g *store.Gate) {
		t.equal(fmt.Sprintf("fires in gate %s", g.Name), int64(g.Running), inside[g.Name])
		delete(inside, g.Name)
		if g.Running > g.Capacity {
			t.broken(caps, "gate %s holds %d fires, and its limit is %d", g.Name, g.Running, g.Capacity)
		}
	})
	for gate, n := range inside {
		t.equal(fmt.Sprintf("fires in gate %s", gate), 0, n)
	}
	return err
}
