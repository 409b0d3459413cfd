package verify

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func (p *poolCheck) checkFlow() {
	switch fault := p.lease.Fault(p.now); fault {
	case "":
	case store.NoDispatcher:
		p.note("no dispatcher is running pool %s", p.pool)
	default:
		p.broken(flow, "%s: %s", fault, fault.Meaning())
	}
}

// checkAdmission finds an instant or a job that the pool's rounds have passed by.
func (t *tenantCheck) checkAdmission() error {
	if n := t.counter.StalledLength; n > 0 {
		t.note("tenant %s is at its waiting quota, which has stalled %d of its triggers", t.tenant, n)
	}
	if t.row.Leaving() {
		t.note("tenant %s is moving to pool %s, and nothing is admitted until it has", t.tenant, t.row.Pool)
		return nil
	}
	// Time counts only while rounds commit, and once they have heard of the tenant.
	overdue := t.lease.RoundAt.Add(-store.FaultThreshold)
	if t.lease.Fault(t.now) == store.NoDispatcher || t.lease.GapUntil.After(overdue) || t.arriving() {
		return nil
	}
	lines := []store.Queue{store.Upcoming, store.Stalled, store.Later}
	spans := make([]table.Range, len(lines))
	for i, queue := range lines {
		spans[i] = table.Range{Prefix: table.Key{t.tenant, queue}, Before: table.Key{overdue}, Limit: 1}
	}
	found, err := store.QueueEntries.ScanEach(t.r, spans)
	for _, entries := range found {
		for _, e := range entries {
			t.broken(flow, "admission is overdue: %s has not moved since %s", lineName(e.Queue), e.ReadyAt.Format(time.RFC3339))
		}
	}
	return err
}

// arriving reports whether the dispatcher has yet to read a change of the tenant, such as a move.
func (t *tenantCheck) arriving() bool {
	return slices.ContainsFunc(t.notes, func(n *store.TenantDelta) bool { return n.Changed })
}
