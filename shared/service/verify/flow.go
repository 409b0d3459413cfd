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
		p.violation(flow, "%s: %s", fault, fault.Meaning())
	}
}

// checkAdmission finds an instant or a job that should have been admitted,
// although the pool's rounds are running.
func (t *tenantCheck) checkAdmission() error {
	if n := t.counter.StalledLength; n > 0 {
		t.note("tenant %s is at its waiting quota, which has stalled %d of its triggers", t.tenant, n)
	}
	if t.row.Leaving() {
		t.note("tenant %s is moving to pool %s, and nothing is admitted until it has", t.tenant, t.row.Pool)
		return nil
	}
	// Time counts only while rounds commit, and once the dispatcher has heard of the tenant.
	overdue := t.lease.RoundAt.Add(-store.FaultThreshold)
	if t.lease.Fault(t.now) == store.NoDispatcher || t.lease.OutageUntil.After(overdue) || t.hasUnreadChange() {
		return nil
	}
	queues := []store.Queue{store.Upcoming, store.Stalled, store.Later}
	keyRanges := make([]table.Range, len(queues))
	for i, queue := range queues {
		keyRanges[i] = table.Range{Prefix: table.Key{t.tenant, queue}, Before: table.Key{overdue}, Limit: 1}
	}
	found, err := store.QueueEntries.ScanEach(t.r, keyRanges)
	for _, entries := range found {
		for _, e := range entries {
			t.violation(flow, "admission is overdue: %s has not moved since %s", queueName(e.Queue), e.ReadyAt.Format(time.RFC3339))
		}
	}
	return err
}

// hasUnreadChange reports whether the dispatcher has yet to read a change of the tenant, such as a move.
func (t *tenantCheck) hasUnreadChange() bool {
	return slices.ContainsFunc(t.deltas, func(delta *store.TenantDelta) bool { return delta.Changed })
}
