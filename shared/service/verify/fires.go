package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ticket names one stay of a fire in a queue.
type queueVersion struct {
	id     fire.ID
	number int64
}

func ticketOf(id fire.ID, number int64) queueVersion {
	id.Instant = id.Instant.UTC()
	return queueVersion{id, number}
}

// whereabouts is what the slots and the mail say of a tenant's fires.
type whereabouts struct {
	// held counts unclaimed slots and letters that add an entry.
	held      map[queueVersion]int
	withdrawn map[queueVersion]bool
	claimed   map[queueVersion]int
}

func (t *tenantCheck) whereabouts() whereabouts {
	w := whereabouts{map[queueVersion]int{}, map[queueVersion]bool{}, map[queueVersion]int{}}
	for _, s := range t.attempts {
		if s.Claimant == "" {
			w.held[ticketOf(s.FireID(), s.QueueVersion)]++
		} else {
			w.claimed[ticketOf(s.FireID(), s.QueueVersion)]++
		}
	}
	for _, n := range t.notes {
		for _, e := range n.Add {
			if e.Queue.HoldsFires() {
				w.held[ticketOf(e.FireID(), e.QueueVersion)]++
			}
		}
		for _, e := range n.Withdraw {
			if e.Queue.HoldsFires() {
				w.withdrawn[ticketOf(e.FireID(), e.QueueVersion)] = true
			}
		}
	}
	return w
}

// eachFire visits the fires that tickets name. One that has no row is nil.
func (t *tenantCheck) eachFire(tickets map[queueVersion]int, visit func(queueVersion, *store.Fire)) error {
	for page := range slices.Chunk(slices.Collect(maps.Keys(tickets)), store.PageRows) {
		fires, err := firesOf(t.r, page, func(k queueVersion) fire.ID { return k.id })
		if err != nil {
			return err
		}
		for i, f := range fires {
			visit(page[i], f)
		}
	}
	return nil
}

func (t *tenantCheck) checkClaims() error {
	return t.eachFire(t.whereabouts().claimed, func(key queueVersion, f *store.Fire) {
		if f == nil || f.State != fire.Running || f.QueueVersion != key.number {
			t.broken(places, "a slot is claimed for fire %s, which is not running under its ticket", key.id.Key())
		}
	})
}

func (t *tenantCheck) checkFires() error {
	w, span := t.whereabouts(), t.own()
	if id := t.at.Within.Fire; id != nil {
		span.After = store.FireKey(*id)[1:]
	}
	return resumable(t, store.Fires, span, func(fires []*store.Fire) error {
		t.result.Fires += int64(len(fires))
		t.at.Within.Fire = &fires[len(fires)-1].ID
		in := map[fire.State][]*store.Fire{}
		for _, f := range fires {
			in[f.State] = append(in[f.State], f)
		}
		for _, f := range in[fire.Running] {
			if n := w.claimed[ticketOf(f.ID, f.QueueVersion)]; n != 1 {
				t.broken(places, "fire %s is running, and has %d claimed slots", f.Key(), n)
			}
		}
		return cmp.Or(t.checkWaiting(in[fire.Waiting], w), t.checkAttemptRows(fires),
			checkMarked(t, store.Failures, in[fire.Failed]), checkMarked(t, store.SkippedFires, in[fire.Skipped]))
	})
}

func (t *tenantCheck) checkWaiting(fires []*store.Fire, w whereabouts) error {
	entryKeys, parkingKeys := make([]table.Key, len(fires)), make([]table.Key, len(fires))
	for i, f := range fires {
		entryKeys[i] = store.QueueEntries.KeyOf(t.rules.EntryFor(f))
		parkingKeys[i] = table.Key{f.Tenant, f.ParkedAtGate, f.Queue, f.ReadyAt, f.Instant, f.Trigger, f.Tag}
	}
	entries, entryErr := store.QueueEntries.GetMany(t.r, entryKeys)
	parkings, parkingErr := store.ParkedFires.GetMany(t.r, parkingKeys)
	if err := cmp.Or(entryErr, parkingErr); err != nil {
		return err
	}
	for i, f := range fires {
		key := ticketOf(f.ID, f.QueueVersion)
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
	if err != nil {
		return err
	}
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
	return nil
}
