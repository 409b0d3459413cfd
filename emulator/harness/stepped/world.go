// Package stepped makes history for tests. It runs the real dispatcher, maintenance
// and transitions one step at a time, on a clock that only the test moves.
//
// Unlike package virtual it has no goroutines and no API, so a test can look at
// the store between any two commits, and can write rows that the API would refuse.
package stepped

import (
	"slices"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/maintenance"
	"github.com/fairlane-scheduler/fairlane/shared/engine/retry"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Tenant is the tenant that every World has.
const Tenant = "acme"

// Start is when every World begins.
var Start = time.Date(2027, 3, 13, 12, 0, 0, 0, time.UTC)

// World is the default pool with one tenant.
type World struct {
	Store lifecycle.Store
	Now   time.Time
	// Answer gives the status with which a running fire's call ends, or 0 while
	// it goes on. The default is 200 at once.
	Answer func(fire.ID) int
	// Between, if set, is called after every commit of a step.
	Between func()

	t       testing.TB
	term    *dispatcher.Term
	worker  *maintenance.Worker
	running []*store.Slot
}

// New prepares an empty database.
func New(t testing.TB, db table.DB) *World {
	w := &World{t: t, Now: Start, Answer: func(fire.ID) int { return 200 }, Between: func() {}}
	w.Store = lifecycle.Store{DB: db, Rules: lifecycle.DefaultRules, Clock: func() time.Time { return w.Now }}
	w.worker = maintenance.NewWorker(w.Store, store.DefaultPool)
	w.must(store.Prepare(t.Context(), db))
	w.EditTenant(Tenant, func(*store.Tenant) {})
	return w
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Change commits transitions, and counts the attempts that they end.
func (w *World) Change(apply func(*lifecycle.Tx) error) {
	w.t.Helper()
	events, err := w.Store.Update(w.t.Context(), store.DefaultPool, apply)
	w.must(err)
	w.Between()
	if events != nil {
		_, _, err = lateness.Fold(w.t.Context(), w.Store, lateness.Message([]*store.EventBatch{events}))
		w.must(err)
	}
}

// Write commits rows as they are given.
func (w *World) Write(write func(table.Writer)) {
	w.t.Helper()
	w.must(w.Store.DB.Update(w.t.Context(), func(tx table.Writer) error { write(tx); return nil }))
}

// Rows reads a whole table.
func Rows[R any](w *World, t *table.Table[R]) (rows []*R) {
	w.t.Helper()
	w.must(w.Store.DB.View(w.t.Context(), func(r table.Reader) (err error) {
		rows, err = t.Scan(r, table.Range{})
		return err
	}))
	return rows
}

// SetSlots resizes the pool, and takes away its headroom.
func (w *World) SetSlots(slots int) {
	w.Change(func(tx *lifecycle.Tx) error {
		tx.SavePool(&store.Pool{Name: store.DefaultPool, Slots: slots})
		return nil
	})
}

// EditTenant creates or changes a tenant.
func (w *World) EditTenant(name string, edit func(*store.Tenant)) {
	w.Change(func(tx *lifecycle.Tx) error {
		t, err := store.Tenants.Get(tx.W, name)
		if t == nil {
			t = store.NewTenant(name, store.DefaultPool, tx.Now)
		}
		edit(t)
		tx.SaveTenant(t)
		return err
	})
}

// Every is an edit that gives a trigger an interval, without smear.
func Every(interval time.Duration) func(*store.Trigger) {
	return func(t *store.Trigger) {
		t.Schedule = schedule.Spec{Every: span.Duration(interval), Jitter: new(span.Duration)}
	}
}

// Paused is an edit that pauses or resumes a trigger.
func Paused(paused bool) func(*store.Trigger) { return func(t *store.Trigger) { t.Paused = paused } }

// EditTrigger creates or changes a trigger of Tenant, as ada.
func (w *World) EditTrigger(name string, edits ...func(*store.Trigger)) {
	w.t.Helper()
	w.WithTrigger(name, func(tx *lifecycle.Tx, tenant *store.Tenant, before *store.Trigger) error {
		t := store.Trigger{Tenant: Tenant, Name: name}
		if before != nil {
			t = *before
		}
		for _, edit := range edits {
			edit(&t)
		}
		return tx.SaveTrigger(tenant, before, &t, lifecycle.Author{Actor: "ada", Why: "maintenance"})
	})
}

// DeleteTrigger deletes a trigger of Tenant, if it exists, as bob.
func (w *World) DeleteTrigger(name string) {
	w.WithTrigger(name, func(tx *lifecycle.Tx, tenant *store.Tenant, t *store.Trigger) error {
		if t == nil {
			return nil
		}
		return tx.DeleteTrigger(tenant, t, lifecycle.Author{Actor: "bob"})
	})
}

// RunNow makes a manual fire of a trigger of Tenant, if it exists.
func (w *World) RunNow(name string) {
	w.WithTrigger(name, func(tx *lifecycle.Tx, _ *store.Tenant, t *store.Trigger) (err error) {
		if t != nil {
			_, err = tx.RunNow(t)
		}
		return err
	})
}

// WithTrigger commits transitions of Tenant and one of its triggers, which may be nil.
func (w *World) WithTrigger(name string, apply func(*lifecycle.Tx, *store.Tenant, *store.Trigger) error) {
	w.t.Helper()
	w.Change(func(tx *lifecycle.Tx) error {
		tenant, err := store.Tenants.Get(tx.W, Tenant)
		if err != nil {
			return err
		}
		t, err := store.Triggers.Get(tx.W, Tenant, name)
		if err != nil {
			return err
		}
		return apply(tx, tenant, t)
	})
}

// Outage moves the clock while nothing runs.
func (w *World) Outage(d time.Duration) { w.Now = w.Now.Add(d) }

// Run lets the system work for a while, a second at a time.
func (w *World) Run(d time.Duration) {
	w.t.Helper()
	for end := w.Now.Add(d); w.Now.Before(end); {
		w.Now = w.Now.Add(time.Second)
		w.Step()
		w.Step()
	}
}

// Step is one round, the claims and endings that are due, and one step of maintenance.
func (w *World) Step() {
	w.t.Helper()
	ctx := w.t.Context()
	var err error
	if w.term == nil {
		d := &dispatcher.Dispatcher{Store: w.Store, Timing: dispatcher.DefaultTiming}
		w.term, _, err = d.Acquire(ctx, store.DefaultPool, 0, w.Now.AddDate(100, 0, 0))
		w.must(err)
		w.must(w.term.Load(ctx))
	}
	_, _, err = w.term.Round(ctx)
	w.must(err)
	w.Between()
	w.claim()
	w.end()
	_, err = w.worker.Step(ctx)
	w.must(err)
}

func (w *World) claim() {
	var due []store.SlotRef
	for _, s := range Rows(w, store.Slots) {
		if s.Claimant == "" && !s.StartAt.After(w.Now) {
			due = append(due, s.SlotRef)
		}
	}
	if len(due) == 0 {
		return
	}
	w.Change(func(tx *lifecycle.Tx) error {
		claimed, err := tx.Claim(due, "test", time.Hour)
		for _, attempt := range claimed.Started {
			w.running = append(w.running, attempt.Slot)
		}
		return err
	})
}

func (w *World) end() {
	var endings []lifecycle.AttemptResult
	w.running = slices.DeleteFunc(w.running, func(s *store.Slot) bool {
		status := w.Answer(s.FireID())
		if status != 0 {
			endings = append(endings, lifecycle.AttemptResult{
				Slot: s.SlotRef, Status: status, Outcome: retry.Classify(fire.RetryPolicy{}, status), Response: []byte("done"),
			})
		}
		return status != 0
	})
	if len(endings) > 0 {
		w.Change(func(tx *lifecycle.Tx) error {
			_, err := tx.EndAttempts(endings)
			return err
		})
	}
}
