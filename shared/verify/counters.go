package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

func lineName(line store.Line) string {
	switch line {
	case store.Upcoming:
		return "the line of upcoming instants"
	case store.Stalled:
		return "the line of stalled instants"
	case store.Later:
		return "the line of jobs for later"
	default:
		return "the " + fair.Queue(line).String() + " queue"
	}
}

func (t *tenantCheck) checkLines() error {
	for line := range store.Line(store.LineCount) {
		var rows int64
		length, head := t.counter.Extent(line)
		err := store.Pages(t.r, store.Lines, table.Range{Prefix: table.Key{t.tenant, line}}, func(entries []*store.Entry) error {
			if rows == 0 && entries[0].ReadyAt.Before(*head) {
				t.broken(counters, "%s starts at %v, before its recorded head at %v", lineName(line), entries[0].ReadyAt, *head)
			}
			rows += int64(len(entries))
			if !line.HoldsFires() {
				return nil
			}
			return t.checkEntries(entries)
		})
		if err != nil {
			return err
		}
		t.equal("length of "+lineName(line), *length, rows)
	}
	return nil
}

// checkEntries finds live entries that are not where their fire says it is.
func (t *tenantCheck) checkEntries(entries []*store.Entry) error {
	fires, err := firesOf(t.r, entries, (*store.Entry).FireID)
	for i, f := range fires {
		if e := entries[i]; f != nil && f.State == fire.Waiting && f.Ticket == e.Ticket && !t.standsFor(e, f) {
			t.broken(places, "fire %s has a stray entry in %s", f.Key(), lineName(e.Line))
		}
	}
	return err
}

func (t *tenantCheck) standsFor(e *store.Entry, f *store.Fire) bool {
	own := t.rules.EntryFor(f)
	return f.ParkedAt == "" && e.Line == own.Line && e.Compare(own) == 0
}

func firesOf[R any](r table.Reader, rows []*R, id func(*R) fire.ID) ([]*store.Fire, error) {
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
	err := store.Each(t.r, store.Backlog, t.own(), func(a *store.Arrears) { rows += a.Count })
	t.equal("backlog", counted, rows)
	if rows > 0 && !t.chores[chore{kind: store.CatchUpChore}] && t.row.Pool == t.row.Home {
		t.broken(wakes, "%d missed instants have no chore to catch them up", rows)
	}
	return err
}

func (t *tenantCheck) checkUsage() error {
	usage, err := store.Usages.Get(t.r, t.tenant)
	if err != nil {
		return err
	}
	usage = cmp.Or(usage, &store.Usage{})
	received, active := t.counter.Received, int64(0)
	for _, n := range t.notes {
		received += n.Received
	}
	t.equal("submissions received", received, usage.Submitted)
	err = store.Each(t.r, store.Triggers, t.own(), func(trigger *store.Trigger) {
		if trigger.Active {
			active++
		}
	})
	t.equal("active triggers", int64(usage.Triggers), active)
	return err
}
