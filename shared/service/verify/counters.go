package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func queueName(queue store.Queue) string {
	switch queue {
	case store.Upcoming:
		return "the queue of upcoming instants"
	case store.Stalled:
		return "the queue of stalled instants"
	case store.Later:
		return "the queue of jobs for later"
	default:
		return "the " + fire.RunQueue(queue).String() + " queue"
	}
}

// checkQueues leaves out the jobs for later, which are so many that they have stages of their own.
// Most queues are empty, so one read first finds those that are not.
func (t *tenantCheck) checkQueues() error {
	heads := make([]table.Range, store.QueueCount)
	for queue := range store.Queue(store.QueueCount) {
		heads[queue] = table.Range{Prefix: table.Key{t.tenant, queue}, Limit: 1}
	}
	found, err := store.QueueEntries.ScanEach(t.r, heads)
	for queue := store.Queue(0); err == nil && queue < store.QueueCount; queue++ {
		switch length, _ := t.counter.LengthAndHead(queue); {
		case queue == store.Later:
		case len(found[queue]) == 0:
			t.checkCounter("length of "+queueName(queue), *length, 0)
		default:
			err = t.checkLength(queue)
		}
	}
	return err
}

func (t *tenantCheck) checkLaterLength() error { return t.checkLength(store.Later) }

func (t *tenantCheck) checkLength(queue store.Queue) error {
	var rows int64
	length, head := t.counter.LengthAndHead(queue)
	err := store.Pages(t.r, store.QueueEntries, table.Range{Prefix: table.Key{t.tenant, queue}}, func(entries []*store.QueueEntry) error {
		if rows == 0 && entries[0].ReadyAt.Before(*head) {
			t.violation(counters, "%s starts at %v, before its recorded head at %v", queueName(queue), entries[0].ReadyAt, *head)
		}
		rows += int64(len(entries))
		if !queue.IsRunQueue() {
			return nil
		}
		return t.checkEntries(entries)
	})
	if err == nil {
		t.checkCounter("length of "+queueName(queue), *length, rows)
	}
	return err
}

func (t *tenantCheck) checkLaterEntries() error {
	keyRange := table.Range{Prefix: table.Key{t.tenant, store.Later}}
	if e := t.position.Within.Entry; e != nil {
		keyRange = keyRange.ResumeAfter(store.QueueEntries.KeyOf(e))
	}
	return resumablePages(t, store.QueueEntries, keyRange, func(entries []*store.QueueEntry) error {
		t.position.Within.Entry = entries[len(entries)-1]
		return t.checkEntries(entries)
	})
}

// checkEntries finds entries that have their fire's queue version, but are not where the fire says that it is.
func (t *tenantCheck) checkEntries(entries []*store.QueueEntry) error {
	fires, err := firesOf(t.r, entries, (*store.QueueEntry).FireID)
	for i, f := range fires {
		if f == nil || f.State != fire.Waiting {
			continue
		}
		if e := entries[i]; f.QueueVersion == e.QueueVersion && !t.isEntryOf(e, f) {
			t.violation(places, "fire %s has a stray entry in %s", f.Key(), queueName(e.Queue))
		}
		t.woken[f.WokenByGate] = true
	}
	return err
}

func (t *tenantCheck) isEntryOf(e *store.QueueEntry, f *store.Fire) bool {
	want := t.rules.EntryFor(f)
	return f.ParkedAtGate == "" && e.Queue == want.Queue && e.Compare(want) == 0
}

func (t *tenantCheck) checkBacklog() error {
	counted, rows := t.counter.Backlog, int64(0)
	for _, delta := range t.deltas {
		counted += delta.Backlog
	}
	if err := store.Each(t.r, store.Backlog, t.tenantRange(), func(missed *store.MissedRange) { rows += missed.Count }); err != nil {
		return err
	}
	t.checkCounter("backlog", counted, rows)
	if rows > 0 && !t.maintenance[maintenanceKey{kind: store.MakeCatchUpFires}] && t.tenantRow.Pool == t.tenantRow.DispatchPool {
		t.violation(wakes, "%d missed instants have no maintenance item to catch them up", rows)
	}
	return nil
}

func (t *tenantCheck) checkQuotaCounts() error {
	quotaCount, err := store.QuotaCounts.Get(t.r, t.tenant)
	if err != nil {
		return err
	}
	quotaCount = cmp.Or(quotaCount, &store.QuotaCount{})
	received, receivedLater := t.counter.Received, t.counter.ReceivedLater
	for _, delta := range t.deltas {
		received, receivedLater = received+delta.Received, receivedLater+delta.ReceivedLater
	}
	t.checkCounter("submissions received", received, quotaCount.Submitted)
	t.checkCounter("jobs for later received", receivedLater, quotaCount.SubmittedLater)
	var active, ended, listed int64
	err = store.Each(t.r, store.Triggers, t.tenantRange(), func(trigger *store.Trigger) {
		if trigger.Active {
			active++
		} else {
			ended++
		}
	})
	if err == nil {
		err = store.Each(t.r, store.EndedTriggers, t.tenantRange(), func(*store.EndedTrigger) { listed++ })
	}
	if err == nil {
		t.checkCounter("active triggers", int64(quotaCount.Triggers), active)
		t.checkCounter("ended triggers", int64(quotaCount.EndedTriggers), ended)
		t.checkCounter("the list of ended triggers", listed, ended)
	}
	return err
}
