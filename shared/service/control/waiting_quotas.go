package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// maxUnreadLater bounds the jobs for later that a tenant has submitted and whose
// inbox messages the dispatcher has not read yet. A pool has one inbox, so more
// would delay the messages of other tenants.
const maxUnreadLater = 10_000

// recentFires is how many of a trigger's newest fires are searched for one that still waits.
const recentFires = 16

// readTenantAndCounter reads a tenant and its counter on a snapshot. The dispatcher writes
// the counter in its rounds, so a read inside the transaction would contend with them.
func (s *Service) readTenantAndCounter(ctx context.Context, tenant string) (t *store.Tenant, counter *store.Counter, err error) {
	err = s.Store.DB.View(ctx, func(r table.Reader) error {
		if t, err = changeableTenant(r, tenant); err != nil {
			return err
		}
		counter, err = counterOf(r, t)
		return err
	})
	return t, counter, err
}

// checkWaitingQuotas refuses to add due fires past quotas.waiting, or jobs for later past
// quotas.later. The counter may be out of date. That is safe, since whatever has been
// submitted but is not in the counter yet is counted as waiting.
func (e *edit) checkWaitingQuotas(counter *store.Counter, due, forLater int64) error {
	counts, err := e.QuotaCount(e.tenant.Name)
	if err != nil {
		return err
	}
	waiting := counter.Waiting(fire.OnTimeLane) + counts.Submitted - counter.Received + due
	unread := counts.SubmittedLater - counter.ReceivedLater + forLater
	switch later := counter.LaterLength + unread; {
	case due > 0 && waiting > int64(e.tenant.MaxWaiting):
		return refuse.OverQuota(refuse.Busy, "fires waiting in the on-time lane", "waiting", waiting, int64(e.tenant.MaxWaiting))
	case forLater > 0 && later > int64(e.tenant.MaxLater):
		return refuse.OverQuota(refuse.Busy, "jobs for later", "later", later, int64(e.tenant.MaxLater))
	case forLater > 0 && unread > maxUnreadLater:
		return refuse.As(refuse.Busy, "the dispatcher has yet to take in the last %d jobs for later: try again shortly", unread-forLater)
	}
	return nil
}

// checkWaitingQuotaForRun is checkWaitingQuotas for a manual run. A tenant at its quota may still
// run a trigger that has no due fire waiting. The dispatcher makes a similar exception
// for scheduled fires, but judges by one earlier fire, since it cannot afford a scan for each trigger.
func (e *edit) checkWaitingQuotaForRun(counter *store.Counter, t *store.Trigger) error {
	overQuota := e.checkWaitingQuotas(counter, 1, 0)
	if _, refused := errors.AsType[*refuse.Error](overQuota); !refused {
		return overQuota
	}
	upToNow := table.Range{Prefix: table.Key{t.Tenant, t.Name}, From: table.Key{e.Now}, Limit: recentFires}
	fires, err := store.FiresByTrigger.Scan(store.SkipDamaged(e.W), upToNow)
	if slices.ContainsFunc(fires, func(f *store.Fire) bool { return f.State == fire.Waiting && !f.Due.After(e.Now) }) {
		return overQuota
	}
	return err
}

func counterOf(r table.Reader, t *store.Tenant) (*store.Counter, error) {
	counter, err := store.Counters.Get(r, t.DispatchPool, t.Name)
	return cmp.Or(counter, &store.Counter{}), err
}
