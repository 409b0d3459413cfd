package lifecycle

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// ScheduledFire is the on-time fire of one instant. nextDue is zero if the
// schedule ends there.
func ScheduledFire(id fire.ID, generation int64, due, nextDue time.Time) *store.Fire {
	return &store.Fire{
		ID: id, Class: fire.OnTime, Origin: fire.FromSchedule, State: fire.Waiting, Due: due, RequestedAt: due,
		Generation: generation, Queue: fire.ScheduledQueue, ReadyAt: due, QueueVersion: generation,
		RetryBudget: store.RetryBudget{Cutoff: nextDue},
	}
}

// EntryFor is a waiting fire's place in its queue.
func (r Rules) EntryFor(f *store.Fire) *store.QueueEntry {
	e := &store.QueueEntry{
		Tenant: f.Tenant, Queue: store.Queue(f.Queue), ReadyAt: f.ReadyAt,
		Trigger: f.Trigger, Instant: f.Instant, Tag: f.Tag, QueueVersion: f.QueueVersion,
	}
	switch {
	case f.InLaterQueue:
		e.Queue = store.Later
	case f.Excused || f.Cutoff.IsZero():
	case f.Spent > 0:
		e.StaleAt = f.Cutoff
	case f.Queue == fire.ScheduledQueue:
		e.StaleAt = span.Later(span.Later(f.Due.Add(r.Grace), f.Cutoff), f.KeptOnTimeUntil)
	}
	return e
}

// enqueue makes a fire wait in its queue, under a new ticket.
func (tx *Tx) enqueue(f *store.Fire, reason fire.Reason) *store.QueueEntry {
	f.State, f.Reason, f.ParkedAtGate = fire.Waiting, reason, ""
	f.QueueVersion++
	tx.fires.put(f.ID, f)
	e := tx.rules.EntryFor(f)
	n := tx.delta(f.Tenant)
	n.Add = append(n.Add, e)
	return e
}

// requested is a new fire that is ready at due and not on any schedule.
func requested(id fire.ID, class fire.Class, origin fire.Origin, due time.Time) *store.Fire {
	return &store.Fire{ID: id, Class: class, Origin: origin, Due: due, RequestedAt: due, Queue: fire.RequestedQueue, ReadyAt: due}
}

// freshID identifies an unscheduled fire of a trigger.
func (tx *Tx) freshID(t *store.Trigger, kind string) fire.ID {
	return fire.ID{
		Tenant: t.Tenant, Trigger: t.Name, Instant: tx.Now.Truncate(time.Millisecond),
		Tag: kind + "-" + strconv.FormatUint(rand.Uint64N(1<<46), 36),
	}
}

// RunNow makes a manual fire of a trigger, paused or not.
func (tx *Tx) RunNow(t *store.Trigger) (*store.Fire, error) {
	f := requested(tx.freshID(t, "manual"), fire.Manual, fire.FromManual, tx.Now)
	f.Generation = t.Generation
	tx.enqueue(f, "")
	return f, tx.submitted(t.Tenant, 1, 0)
}

// IsForLater reports whether a new job's time has not come. Such a job counts
// against quotas.later, and any other against quotas.waiting.
func (tx *Tx) IsForLater(job *store.Job) bool { return job.Instant.After(tx.Now) }

// AddJobs stores new jobs of one tenant as a batch, and queues them in the
// order given. A job's Instant is when it should run; one in the past runs now.
func (tx *Tx) AddJobs(b *store.Batch, jobs []*store.Job) error {
	b.Kind, b.Total, b.Made = store.JobBatch, int64(len(jobs)), int64(len(jobs))
	tx.tally(b.Tenant, b.ID)
	queued := map[string]int{}                              // by concurrency key
	list := &store.LaterList{Tenant: b.Tenant, Batch: b.ID} // by which a cancel finds the jobs for later
	for i, job := range jobs {
		job.Batch, job.Instant = b.ID, job.Instant.UTC().Truncate(time.Millisecond)
		tx.jobs.put(owned{job.Tenant, job.ID}, job)
		f := requested(job.FireID(), fire.OnTime, fire.FromJob, span.Later(job.Instant, tx.Now))
		f.Batch = b.ID
		f.ReadyAt = f.ReadyAt.Add(time.Duration(i)) // keeps the order among equals
		switch key := job.Work.WithDefaults().Concurrency; {
		case tx.IsForLater(job):
			f.InLaterQueue = true
			tx.enqueue(f, "").Armable = key == nil
			tx.AddToLaterList(list, f.ID)
		case key == nil:
			tx.enqueue(f, "")
		case queued[key.Key] < key.Limit:
			queued[key.Key]++
			f.WokenByGate = keyGate(key.Key)
			tx.enqueue(f, "")
		default:
			// It need not take a slot to learn that its key is full: those before it will wake it.
			f.State = fire.Waiting
			if err := tx.park(f, keyGate(key.Key), fire.ConcurrencyKey); err != nil {
				return err
			}
		}
	}
	if b.AllDue = len(list.Fires) == 0; !b.AllDue {
		store.LaterLists.Put(tx.W, list)
	}
	tx.batches.put(owned{b.Tenant, b.ID}, b)
	return tx.submitted(b.Tenant, int64(len(jobs)-len(list.Fires)), int64(len(list.Fires)))
}

// QueueDueJobs queues the jobs that the dispatcher took from the Later line as their time drew near.
func (tx *Tx) QueueDueJobs(entries []*store.QueueEntry) error {
	fires, err := tx.readFires(fireIDs(entries))
	for i, f := range fires {
		if holds(f, entries[i].QueueVersion) {
			f.InLaterQueue = false
			tx.enqueue(f, "").Armable = entries[i].Armable
		}
	}
	return err
}

func (tx *Tx) submitted(tenant string, due, forLater int64) error {
	u, err := tx.QuotaCount(tenant)
	if err != nil {
		return err
	}
	u.Submitted, u.SubmittedLater = u.Submitted+due, u.SubmittedLater+forLater
	tx.quotaCounts.put(name(tenant), u)
	n := tx.delta(tenant)
	n.Received, n.ReceivedLater = n.Received+due, n.ReceivedLater+forLater
	return nil
}

// CancelFire ends a waiting fire, and asks a running one to stop: it is not tried
// again, and a worker that sends heartbeats is told. It leaves a finished fire
// as it is, and returns nil if there is none.
func (tx *Tx) CancelFire(id fire.ID) (*store.Fire, error) {
	f, err := tx.fires.get(id)
	switch {
	case f == nil || f.State.Finished():
		return f, err
	case f.State == fire.Running:
		f.CancelAsked = true
		tx.fires.put(id, f)
		return f, nil
	}
	tx.withdraw(f)
	return f, tx.finish(f, fire.Cancelled, fire.ByOperator)
}

// withdraw takes a waiting fire from wherever it waits. If it has been given a
// slot already, the claim finds its ticket stale.
func (tx *Tx) withdraw(f *store.Fire) {
	if f.ParkedAtGate != "" {
		tx.unpark(parking(f))
		f.ParkedAtGate = ""
		return
	}
	n := tx.delta(f.Tenant)
	n.Withdraw = append(n.Withdraw, tx.rules.EntryFor(f))
}

// dismiss ends a fire, already out of its queue, that is void or doomed.
func (tx *Tx) dismiss(f *store.Fire, s FireContext) (dismissed bool, err error) {
	switch reason := s.cancelReason(f); {
	case s.void(f):
		tx.fires.delete(f.ID)
		return true, nil
	case reason == fire.Unreadable:
		return true, tx.finish(f, fire.Failed, reason)
	case reason != "":
		return true, tx.finish(f, fire.Cancelled, reason)
	}
	return false, nil
}

// PurgeFires ends those of the named fires that wait but may not start any more.
func (tx *Tx) PurgeFires(ids []fire.ID) error {
	fires, err := tx.loadFires(ids)
	if err != nil {
		return err
	}
	for _, f := range fires {
		if f == nil || f.State != fire.Waiting {
			continue
		}
		if s := tx.fireContext(f); s.cancelReason(f) != "" {
			tx.withdraw(f)
			if _, err := tx.dismiss(f, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadFires reads fires and their settings. The result is aligned with ids.
func (tx *Tx) loadFires(ids []fire.ID) ([]*store.Fire, error) {
	fires, err := tx.readFires(ids)
	if err != nil {
		return nil, err
	}
	return fires, tx.loadFireContexts(fires...)
}

// holds reports whether a ticket still stands for a waiting fire.
func holds(f *store.Fire, queueVersion int64) bool {
	return f != nil && f.State == fire.Waiting && f.QueueVersion == queueVersion
}
