package lifecycle

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// FireContext is everything that decides whether and how a fire runs. A row that
// does not exist, or does not apply, is nil.
type FireContext struct {
	Pool    *store.Pool
	Tenant  *store.Tenant
	Trigger *store.Trigger
	// ScheduleVersion is the closed schedule version that admitted the fire, while that is untouched.
	ScheduleVersion *store.ScheduleVersion
	Job             *store.Job
	Batch           *store.Batch
	// Unreadable is set when one of these rows is damaged.
	Unreadable bool
}

// loadFireContexts reads what setting needs, with one round trip per table. It
// passes over nil fires.
func (tx *Tx) loadFireContexts(fires ...*store.Fire) error {
	var jobs []owned
	for _, f := range fires {
		if f != nil && f.Trigger == "" {
			jobs = append(jobs, owned{f.Tenant, f.Job()})
		}
	}
	return cmp.Or(tx.loadOwners(fires...), tx.jobs.load(jobs...))
}

// loadOwners is loadSettings without the jobs, which is enough for revocation.
func (tx *Tx) loadOwners(fires ...*store.Fire) error {
	var tenants []name
	var triggers, batches []owned
	for _, f := range fires {
		if f == nil {
			continue
		}
		tenants = append(tenants, name(f.Tenant))
		if f.Trigger != "" {
			triggers = append(triggers, owned{f.Tenant, f.Trigger})
		}
		if f.Batch != "" {
			batches = append(batches, owned{f.Tenant, f.Batch})
		}
	}
	if len(tenants) == 0 {
		return nil
	}
	if err := cmp.Or(tx.pools.load(name(tx.pool)), tx.tenants.load(tenants...), tx.triggers.load(triggers...), tx.batches.load(batches...)); err != nil {
		return err
	}
	var scheduleVersions []scheduleVersionKey
	for _, f := range fires {
		if f == nil || !f.Untouched() {
			continue
		}
		key := owned{f.Tenant, f.Trigger}
		if t := tx.triggers.known[key]; t == nil || t.Generation != f.Generation {
			scheduleVersions = append(scheduleVersions, scheduleVersionKey{key, f.Generation})
		}
	}
	return tx.scheduleVersions.load(scheduleVersions...)
}

func (tx *Tx) fireContext(f *store.Fire) FireContext {
	trigger, job := owned{f.Tenant, f.Trigger}, owned{f.Tenant, f.Job()}
	s := FireContext{
		Pool:       tx.pools.known[name(tx.pool)],
		Tenant:     tx.tenants.known[name(f.Tenant)],
		Trigger:    tx.triggers.known[trigger],
		Job:        tx.jobs.known[job],
		Batch:      tx.batches.known[owned{f.Tenant, f.Batch}],
		Unreadable: tx.tenants.unreadable[name(f.Tenant)] || tx.triggers.unreadable[trigger] || tx.jobs.unreadable[job],
	}
	if f.Untouched() {
		s.ScheduleVersion = tx.scheduleVersions.known[scheduleVersionKey{trigger, f.Generation}]
	}
	return s
}

// void reports whether a fire was admitted ahead of an instant that, after a
// pause, edit or delete, never came to be.
func (s FireContext) void(f *store.Fire) bool {
	return s.ScheduleVersion != nil && s.ScheduleVersion.EndedBefore(f.Instant)
}

// cancelReason is why a fire must not start any more, or "".
func (s FireContext) cancelReason(f *store.Fire) fire.Reason {
	if f.Trigger == "" && s.Job == nil && !s.Unreadable {
		return fire.Deleted
	}
	return s.revocation(f)
}

// revocation is the part of doom that does not depend on a job's row.
func (s FireContext) revocation(f *store.Fire) fire.Reason {
	switch {
	case s.Unreadable:
		return fire.Unreadable
	case s.ScheduleVersion != nil && s.ScheduleVersion.EndedBefore(f.Due):
		return s.ScheduleVersion.EndReason
	case s.Tenant == nil || s.Tenant.Deleting:
		return fire.Deleted
	case f.Trigger != "" && (s.Trigger == nil || f.Generation < s.Trigger.FirstGeneration):
		return fire.Deleted
	case f.Origin == fire.FromFailure && !s.Trigger.HasOnFailure:
		return fire.Edited
	case f.CancelAsked, s.Batch != nil && s.Batch.Cancelled:
		return fire.ByOperator
	case f.State == fire.Running && !f.Started.After(s.Tenant.RunningCancelledThrough):
		return fire.ByOperator
	case f.State != fire.Running && !f.RequestedAt.After(s.discarded(f.Class)):
		return fire.Discarded
	}
	return ""
}

// discarded is the time up to which waiting work of a class has been discarded.
func (s FireContext) discarded(class fire.Class) time.Time {
	through := s.Tenant.DiscardedThrough
	if s.Pool != nil {
		through = span.Later(through, s.Pool.DiscardedThrough)
	}
	if class == fire.CatchUp {
		through = span.Later(through, span.Later(s.Tenant.BacklogDiscardedThrough, s.Trigger.BacklogDiscardedThrough))
	}
	return through
}

func (s FireContext) suspended() bool { return s.Tenant.Suspended || s.Pool != nil && s.Pool.Suspended }

func (s FireContext) pausedFor(f *store.Fire) bool {
	return s.Trigger != nil && s.Trigger.Paused && f.Pausable()
}

// Work is how the fire is to be run, with defaults spelt out.
func (s FireContext) Work(f *store.Fire) fire.Work {
	var w fire.Work
	switch {
	case s.Job != nil:
		w = s.Job.Work
	case s.Trigger != nil && f.Origin == fire.FromFailure:
		w = fire.Work{Timeout: s.Trigger.Work.Timeout}
	case s.Trigger != nil:
		w = s.Trigger.Work
	}
	return w.WithDefaults()
}
