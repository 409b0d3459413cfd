package lifecycle

import (
	"cmp"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// Setting is everything that decides whether and how a fire runs. A row that
// does not exist, or does not apply, is nil.
type Setting struct {
	Pool    *store.Pool
	Tenant  *store.Tenant
	Trigger *store.Trigger
	// Stint is the closed stint that admitted the fire, while that is untouched.
	Stint *store.Stint
	Job   *store.Job
	Batch *store.Batch
	// Unreadable is set when one of these rows is damaged.
	Unreadable bool
}

// loadSettings reads what setting needs, with one round trip per table. It
// passes over nil fires.
func (c *Change) loadSettings(fires ...*store.Fire) error {
	var jobs []owned
	for _, f := range fires {
		if f != nil && f.Trigger == "" {
			jobs = append(jobs, owned{f.Tenant, f.Job()})
		}
	}
	return cmp.Or(c.loadOwners(fires...), c.jobs.load(jobs...))
}

// loadOwners is loadSettings without the jobs, which is enough for revocation.
func (c *Change) loadOwners(fires ...*store.Fire) error {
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
	if err := cmp.Or(c.pools.load(name(c.pool)), c.tenants.load(tenants...), c.triggers.load(triggers...), c.batches.load(batches...)); err != nil {
		return err
	}
	var stints []stintKey
	for _, f := range fires {
		if f == nil || !f.Untouched() {
			continue
		}
		key := owned{f.Tenant, f.Trigger}
		if t := c.triggers.known[key]; t == nil || t.Generation != f.Generation {
			stints = append(stints, stintKey{key, f.Generation})
		}
	}
	return c.stints.load(stints...)
}

func (c *Change) setting(f *store.Fire) Setting {
	trigger, job := owned{f.Tenant, f.Trigger}, owned{f.Tenant, f.Job()}
	s := Setting{
		Pool:       c.pools.known[name(c.pool)],
		Tenant:     c.tenants.known[name(f.Tenant)],
		Trigger:    c.triggers.known[trigger],
		Job:        c.jobs.known[job],
		Batch:      c.batches.known[owned{f.Tenant, f.Batch}],
		Unreadable: c.tenants.unreadable[name(f.Tenant)] || c.triggers.unreadable[trigger] || c.jobs.unreadable[job],
	}
	if f.Untouched() {
		s.Stint = c.stints.known[stintKey{trigger, f.Generation}]
	}
	return s
}

// void reports whether a fire was admitted ahead of an instant that, after a
// pause, edit or delete, never came to be.
func (s Setting) void(f *store.Fire) bool {
	return s.Stint != nil && s.Stint.EndedBefore(f.Instant)
}

// doom is why a fire must not start any more, or "".
func (s Setting) doom(f *store.Fire) fire.Reason {
	if f.Trigger == "" && s.Job == nil && !s.Unreadable {
		return fire.Deleted
	}
	return s.revocation(f)
}

// revocation is the part of doom that does not depend on a job's row.
func (s Setting) revocation(f *store.Fire) fire.Reason {
	switch {
	case s.Unreadable:
		return fire.Unreadable
	case s.Stint != nil && s.Stint.EndedBefore(f.Due):
		return s.Stint.Ending
	case s.Tenant == nil || s.Tenant.Deleting:
		return fire.Deleted
	case f.Trigger != "" && (s.Trigger == nil || f.Generation < s.Trigger.Born):
		return fire.Deleted
	case f.Origin == fire.FromFailure && !s.Trigger.Notifies:
		return fire.Edited
	case f.CancelAsked, s.Batch != nil && s.Batch.Cancelled:
		return fire.ByOperator
	case f.State == fire.Running && !f.Started.After(s.Tenant.RunningCancelled):
		return fire.ByOperator
	case f.State != fire.Running && !f.Asked.After(s.discarded(f.Class)):
		return fire.Discarded
	}
	return ""
}

// discarded is the time up to which waiting work of a class has been discarded.
func (s Setting) discarded(class fire.Class) time.Time {
	through := s.Tenant.Discarded
	if s.Pool != nil {
		through = span.Later(through, s.Pool.Discarded)
	}
	if class == fire.CatchUp {
		through = span.Later(through, span.Later(s.Tenant.BacklogDiscarded, s.Trigger.BacklogDiscarded))
	}
	return through
}

func (s Setting) suspended() bool { return s.Tenant.Suspended || s.Pool != nil && s.Pool.Suspended }

func (s Setting) pausedFor(f *store.Fire) bool {
	return s.Trigger != nil && s.Trigger.Paused && f.Pausable()
}

// Work is how the fire is to be run, with defaults spelt out.
func (s Setting) Work(f *store.Fire) fire.Work {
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
