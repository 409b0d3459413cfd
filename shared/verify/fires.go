package verify

import (
	"cmp"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/report"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// ticket names one stay of a fire in a queue.
type ticket struct {
	id     fire.ID
	number int64
}

func ticketOf(id fire.ID, number int64) ticket {
	id.Instant = id.Instant.UTC()
	return ticket{id, number}
}

// whereabouts is what the slots and the mail say of a tenant's fires.
type whereabouts struct {
	// held counts unclaimed slots and letters that add an entry.
	held      map[ticket]int
	withdrawn map[ticket]bool
	claimed   map[ticket]int
}

func (t *tenantCheck) whereabouts() whereabouts {
	w := whereabouts{map[ticket]int{}, map[ticket]bool{}, map[ticket]int{}}
	for _, s := range t.attempts {
		if s.Claimant == "" {
			w.held[ticketOf(s.FireID(), s.Ticket)]++
		} else {
			w.claimed[ticketOf(s.FireID(), s.Ticket)]++
		}
	}
	for _, n := range t.notes {
		for _, e := range n.Add {
			if e.Line != store.Upcoming {
				w.held[ticketOf(e.FireID(), e.Ticket)]++
			}
		}
		for _, e := range n.Withdraw {
			if e.Line != store.Upcoming {
				w.withdrawn[ticketOf(e.FireID(), e.Ticket)] = true
			}
		}
	}
	return w
}

func (t *tenantCheck) checkFires() error {
	w := t.whereabouts()
	err := store.Pages(t.r, store.Fires, t.own(), func(fires []*store.Fire) error {
		t.result.Fires += int64(len(fires))
		in := map[fire.State][]*store.Fire{}
		for _, f := range fires {
			in[f.State] = append(in[f.State], f)
		}
		for _, f := range in[fire.Running] {
			key := ticketOf(f.ID, f.Ticket)
			if n := w.claimed[key]; n != 1 {
				t.broken(places, "fire %s is running, and has %d claimed slots", f.Key(), n)
			}
			delete(w.claimed, key)
		}
		return cmp.Or(t.checkWaiting(in[fire.Waiting], w), t.checkAttemptRows(fires),
			checkMarked(t, store.Failures, in[fire.Failed]), checkMarked(t, store.SkippedFires, in[fire.Skipped]))
	})
	for key := range w.claimed {
		t.broken(places, "a slot is claimed for fire %s, which is not running under its ticket", key.id.Key())
	}
	return err
}

func (t *tenantCheck) checkWaiting(fires []*store.Fire, w whereabouts) error {
	entryKeys, parkingKeys := make([]table.Key, len(fires)), make([]table.Key, len(fires))
	for i, f := range fires {
		entryKeys[i] = store.Lines.KeyOf(t.rules.EntryFor(f))
		parkingKeys[i] = table.Key{f.Tenant, f.ParkedAt, f.Queue, f.ReadyAt, f.Instant, f.Trigger, f.Tag}
	}
	entries, entryErr := store.Lines.GetMany(t.r, entryKeys)
	parkings, parkingErr := store.Parked.GetMany(t.r, parkingKeys)
	if err := cmp.Or(entryErr, parkingErr); err != nil {
		return err
	}
	for i, f := range fires {
		key := ticketOf(f.ID, f.Ticket)
		n := w.held[key]
		if entries[i] != nil {
			n++
		}
		if parkings[i] != nil {
			n++
		}
		if w.withdrawn[key] {
			t.broken(places, "fire %s is waiting, and a letter withdraws it", f.Key())
		} else if n != 1 {
			t.broken(places, "fire %s is waiting, and has %d live places", f.Key(), n)
		}
		t.woken[f.WokenBy] = true
	}
	return nil
}

func checkMarked[R any](t *tenantCheck, marks *table.Table[R], fires []*store.Fire) error {
	keys := make([]table.Key, len(fires))
	for i, f := range fires {
		keys[i] = store.FireKey(f.ID)
	}
	rows, err := marks.GetMany(t.r, keys)
	for i, row := range rows {
		if f := fires[i]; row == nil && f.Finished.After(report.Horizon(t.rules, t.now)) {
			t.broken(attempts, "fire %s is %s, and has no row in %s", f.Key(), f.State, marks.Schema().Name)
		}
	}
	return err
}

// checkAttemptRows takes fires that follow each other in key order.
func (t *tenantCheck) checkAttemptRows(fires []*store.Fire) error {
	span := t.own()
	span.From, span.Through = store.FireKey(fires[0].ID)[1:], store.FireKey(fires[len(fires)-1].ID)[1:]
	type rows struct{ count, last int }
	found := make(map[fire.ID]rows, len(fires))
	err := store.Each(t.r, store.Attempts, span, func(a *store.Attempt) { found[a.ID] = rows{found[a.ID].count + 1, a.Number} })
	horizon := report.Horizon(t.rules, t.now)
	for _, f := range fires {
		ended, got := f.Attempts, found[f.ID]
		if f.State == fire.Running {
			ended--
		}
		// An old fire outlives the rows of its first attempts.
		if got.last > ended || got.count != ended && f.Due.After(horizon) {
			t.broken(attempts, "fire %s has ended %d attempts, and has %d rows up to number %d", f.Key(), ended, got.count, got.last)
		}
	}
	return err
}

// checkParked follows checkFires, which finds the fires that have been woken.
func (t *tenantCheck) checkParked() error {
	var rows [fair.Lanes]int64
	lastGate := ""
	err := store.Pages(t.r, store.Parked, t.own(), func(parkings []*store.Parking) error {
		fires, err := firesOf(t.r, parkings, (*store.Parking).FireID)
		for i := 0; i < len(fires) && err == nil; i++ {
			p, f := parkings[i], fires[i]
			rows[p.Queue.Lane()]++
			if f == nil || f.State != fire.Waiting || f.ParkedAt != p.Gate {
				t.broken(places, "gate %s holds fire %s, which is not parked there", p.Gate, p.FireID().Key())
			} else if p.Gate != lastGate {
				lastGate, err = p.Gate, t.checkWake(f)
			}
		}
		return err
	})
	for lane := range fair.Lane(fair.Lanes) {
		counted := t.counter.Parked[lane]
		for _, n := range t.notes {
			counted += n.Parked[lane]
		}
		t.equal("parked "+lane.String()+" fires", counted, rows[lane])
	}
	return err
}

// checkWake takes the first fire that is parked at a gate.
func (t *tenantCheck) checkWake(f *store.Fire) error {
	woken := t.purging || t.chores[chore{kind: store.PurgeChore}] || t.chores[chore{kind: store.PurgePassChore}]
	if f.Reason == fire.Paused {
		trigger, err := store.Triggers.Get(t.r, t.tenant, f.Trigger)
		if err != nil {
			return err
		}
		woken = woken || trigger != nil && trigger.Paused || t.chores[chore{store.ResumeChore, f.Trigger}]
	} else {
		gate, err := store.Gates.Get(t.r, t.tenant, f.ParkedAt)
		if err != nil {
			return err
		}
		woken = woken || gate != nil || t.woken[f.ParkedAt] || t.chores[chore{store.WakeChore, f.ParkedAt}]
	}
	if !woken {
		t.broken(wakes, "fire %s is parked at %s, and nothing will wake it", f.Key(), f.ParkedAt)
	}
	return nil
}
