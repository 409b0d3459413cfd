package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func lineName(queue store.Queue) string {
	switch queue {
	case store.Upcoming:
		return "the line of upcoming instants"
	case store.Stalled:
		return "the line of stalled instants"
	case store.Later:
		return "the line of jobs for later"
	default:
		return "the " + fire.RunQueue(queue).String() + " queue"
	}
}

// checkLines leaves out the jobs for later, which are too many for one snapshot.
func (t *tenantCheck) checkLines() error {
	for queue := range store.Queue(store.QueueCount) {
		if queue == store.Later {
			continue
		}
		if err := t.checkLength(queue); err != nil {
			return err
		}
	}
	return nil
}

func (t *tenantCheck) checkLaterLength() error { return t.checkLength(store.Later) }

func (t *tenantCheck) checkLength(queue store.Queue) error {
	var rows int64
	length, head := t.counter.LengthAndHead(queue)
	err := store.Pages(t.r, store.QueueEntries, table.Range{Prefix: table.Key{t.tenant, queue}}, func(entries []*store.QueueEntry) error {
		if rows == 0 && entries[0].ReadyAt.Before(*head) {
			t.broken(counters, "%s starts at %v, before its recorded head at %v", lineName(queue), entries[0].ReadyAt, *head)
		}
		rows += int64(len(entries))
		if !queue.IsRunQueue() {
			return nil
		}
		return t.checkEntries(entries)
	})
	if err == nil {
		t.equal("length of "+lineName(queue), *length, rows)
	}
	return err
}

func (t *tenantCheck) checkLaterEntries() error {
	span := table.Range{Prefix: table.Key{t.tenant, store.Later}}
	if e := t.at.Within.Entry; e != nil {
		span = span.ResumeAfter(store.QueueEntries.KeyOf(e))
	}
	return resumable(t, store.QueueEntries, span, func(entries []*store.QueueEntry) error {
		t.at.Within.Entry = entries[len(entries)-1]
		return t.checkEntries(entries)
	})
}

// checkEntries finds live entries that are not where their fire says it is.
func (t *tenantCheck) checkEntries(entries []*store.QueueEntry) error {
	fires, err := firesOf(t.r, entries, (*store.QueueEntry).FireID)
	for i, f := range fires {
		if f == nil || f.State != fire.Waiting {
			continue
		}
		if e := entries[i]; f.QueueVersion == e.QueueVersion && !t.standsFor(e, f) {
			t.broken(places, "fire %s has a stray entry in %s", f.Key(), lineName(e.Queue))
		}
		t.woken[f.WokenByGate] = true
	}
	return err
}

func (t *tenantCheck) standsFor(e *store.QueueEntry, f *store.Fire) bool {
	own := t.rules.EntryFor(f)
	return f.ParkedAtGate == "" && e.Queue == own.Queue && e.Compare(own) == 0
}

func firesOf[R any](r table.Reader, rows []R, id func(R) fire.ID) ([]*store.Fire, error) {
	keys := make([]table.Key, len(rows))
	for i, row := range rows {
		keys[i] = store.FireKey(id(row))
	}
	return store.Fires.GetMany(r, keys)
}

func (t *tenantCheck) checkBacklog() error {
	counted, rows := t.counter.Backlog, int64(0)
	for _, n := range t.notes {
		counted += n.Backlog
	}
	if err := store.Each(t.r, store.Backlog, t.own(), func(missed *store.MissedRange) { rows += missed.Count }); err != nil {
		return err
	}
	t.equal("backlog", counted, rows)
	if rows > 0 && !t.chores[chore{kind: store.MakeCatchUpFires}] && t.row.Pool == t.row.DispatchPool {
		t.broken(wakes, "%d missed instants have no chore to catch them up", rows)
	}
	return nil
}

func (t *tenantCheck) checkUsage() error {
	usage, err := store.QuotaCounts.Get(t.r, t.tenant)
	if err != nil {
		return err
	}
	usage = cmp.Or(usage, &store.QuotaCount{})
	received, receivedLater, active := t.counter.Received, t.counter.ReceivedLater, int64(0)
	for _, n := range t.notes {
		received, receivedLater = received+n.Received, receivedLater+n.ReceivedLater
	}
	t.equal("submissions received", received, usage.Submitted)
	t.equal("jobs for later received", receivedLater, usage.SubmittedLater)
	var ended, listed int64
	err = store.Each(t.r, store.Triggers, t.own(), func(trigger *store.Trigger) {
		if trigger.Active {
			active++
		} else {
			ended++
		}
	})
	if err == nil {
		err = store.Each(t.r, store.EndedTriggers, t.own(), func(*store.EndedTrigger) { listed++ })
	}
	if err == nil {
		t.equal("active triggers", int64(usage.Triggers), active)
		t.equal("ended triggers", int64(usage.EndedTriggers), ended)
		t.equal("the list of ended triggers", listed, ended)
	}
	return err
}
