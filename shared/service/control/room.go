package control

import (
	"context"
	"errors"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// maxUnreadLater bounds the jobs for later that a tenant has sent and its
// dispatcher has not yet read of. The pool has one inbox, so a larger pile would
// delay the other tenants' news.
const maxUnreadLater = 10_000

// recentFires is how many of a trigger's newest fires show whether it is piling up.
const recentFires = 16

// standing reads a tenant and its counter in a snapshot. In a transaction, the
// read would contend with every round of the dispatcher.
func (s *Service) standing(ctx context.Context, tenant string) (t *store.Tenant, counter *store.Counter, err error) {
	err = s.Store.DB.View(ctx, func(r table.Reader) error {
		if t, err = liveTenant(r, tenant); err != nil {
			return err
		}
		counter, err = counterOf(r, t)
		return err
	})
	return t, counter, err
}

// checkRoom refuses more due work than may wait, and more jobs for later than
// may be stored. An older counter errs on the safe side, since what it has not
// received counts too.
func (e *edit) checkRoom(counter *store.Counter, due, forLater int64) error {
	usage, err := e.QuotaCount(e.tenant.Name)
	if err != nil {
		return err
	}
	waiting := counter.Waiting(fire.OnTimeLane) + usage.Submitted - counter.Received + due
	unread := usage.SubmittedLater - counter.ReceivedLater + forLater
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

// checkRoomForJobs is checkRoom for jobs whose Instant is set.
func (e *edit) checkRoomForJobs(counter *store.Counter, jobs []*store.Job) error {
	var forLater int64
	for _, job := range jobs {
		if job.Instant.After(e.Now) {
			forLater++
		}
	}
	return e.checkRoom(counter, int64(len(jobs))-forLater, forLater)
}

// checkRoomToRun lets a trigger with no fire waiting be run at the waiting quota too.
func (e *edit) checkRoomToRun(counter *store.Counter, t *store.Trigger) error {
	full := e.checkRoom(counter, 1, 0)
	if _, refused := errors.AsType[*refuse.Error](full); !refused {
		return full
	}
	upToNow := table.Range{Prefix: table.Key{t.Tenant, t.Name}, From: table.Key{e.Now}, Limit: recentFires}
	fires, err := store.FiresByTrigger.Scan(store.SkipDamaged(e.W), upToNow)
	if slices.ContainsFunc(fires, func(f *store.Fire) bool { return f.State == fire.Waiting && !f.Due.After(e.Now) }) {
		return full
	}
	return err
}
