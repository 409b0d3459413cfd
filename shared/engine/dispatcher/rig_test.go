package dispatcher

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// rig runs rounds by hand, on a clock that only the test moves.
type rig struct {
	*testing.T
	now   time.Time
	store lifecycle.Store
	db    *weighingDB
	term  *Term
}

func newRig(t *testing.T) *rig {
	db, err := embedded.Open(embedded.Options{Schemas: store.Schemas()})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, now: time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC), db: &weighingDB{CountingDB: table.NewCountingDB(db)}}
	t.Cleanup(func() { r.check(db.Close()) })
	r.store = lifecycle.Store{DB: r.db, Rules: lifecycle.DefaultRules, Clock: func() time.Time { return r.now }}
	r.check(store.Prepare(t.Context(), db))
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) change(apply func(*lifecycle.Tx) error) {
	r.Helper()
	_, err := r.store.Update(r.Context(), store.DefaultPool, apply)
	r.check(err)
}

// longName is a name of the greatest length, so that rows are as large as they can be.
func longName(prefix string, i int) string {
	return fmt.Sprintf("%s%0*d", prefix, fire.MaxNameLength-len(prefix), i)
}

// tenants makes n tenants, and has work set up for each, many to a commit.
func (r *rig) tenants(n int, setUp func(*lifecycle.Tx, *store.Tenant) error) {
	r.Helper()
	const perCommit = 20
	for first := 0; first < n; first += perCommit {
		r.change(func(tx *lifecycle.Tx) (err error) {
			for i := first; i < min(first+perCommit, n) && err == nil; i++ {
				t := store.NewTenant(longName("t", i), store.DefaultPool, r.now)
				tx.SaveTenant(t)
				err = setUp(tx, t)
			}
			return err
		})
	}
}

func (r *rig) setPool(change func(*store.Pool)) {
	pool := store.NewPool(store.DefaultPool)
	change(pool)
	r.change(func(tx *lifecycle.Tx) error { tx.SavePool(pool); return nil })
}

func addTrigger(tx *lifecycle.Tx, t *store.Tenant, spec schedule.Spec, catchUp schedule.CatchUp) error {
	spec.Jitter = new(span.Duration(0))
	trigger := &store.Trigger{Tenant: t.Name, Name: longName("trigger", 0), Schedule: spec, CatchUp: catchUp}
	return tx.SaveTrigger(t, nil, trigger, lifecycle.Author{})
}

// addJobs submits n jobs as one batch.
func addJobs(tx *lifecycle.Tx, tenant string, batch, n int, at time.Time) error {
	jobs := make([]*store.Job, n)
	for i := range jobs {
		jobs[i] = &store.Job{Tenant: tenant, ID: longName(fmt.Sprint(batch, "-"), i), Instant: at}
	}
	return tx.AddJobs(&store.Batch{Tenant: tenant, ID: fmt.Sprint(batch)}, jobs)
}

// newTerm loads the pool again, as after a handover.
func (r *rig) newTerm() {
	r.Helper()
	var epoch int64
	if r.term != nil {
		epoch = r.term.lease.Epoch
	}
	var err error
	d := &Dispatcher{Store: r.store, Timing: DefaultTiming}
	r.term, _, err = d.Acquire(r.Context(), store.DefaultPool, epoch, r.now.AddDate(1, 0, 0))
	r.check(err)
	r.check(r.term.Load(r.Context()))
}

// peak is the most that any of some rounds did.
type peak struct {
	rounds, mutations, bytes, rowsRead int64
	// written counts rows by table.
	written map[string]int
}

// settle runs rounds until there is nothing left to do at this time.
func (r *rig) settle() peak {
	r.Helper()
	if r.term == nil {
		r.newTerm()
	}
	p := peak{written: map[string]int{}}
	for quiet := 0; quiet < 2; p.rounds++ {
		if p.rounds == 10_000 {
			r.Fatal("the rounds do not come to rest")
		}
		before := r.db.Counts()
		r.db.bytes, r.db.written = 0, map[string]int{}
		_, wait, err := r.term.Round(r.Context())
		r.check(err)
		after := r.db.Counts()
		p.mutations, p.bytes = max(p.mutations, after.Mutations-before.Mutations), max(p.bytes, r.db.bytes)
		p.rowsRead = max(p.rowsRead, after.RowsRead-before.RowsRead)
		for name, n := range r.db.written {
			p.written[name] = max(p.written[name], n)
		}
		if quiet++; wait <= 0 || after.Commits > before.Commits {
			quiet = 0
		}
	}
	r.db.written = nil
	return p
}

func count[R any](r *rig, t *table.Table[R]) (n int) {
	r.check(r.store.DB.View(r.Context(), func(reader table.Reader) error {
		return store.Each(reader, t, table.Range{}, func(*R) { n++ })
	}))
	return n
}

// weighingDB counts rows put while written is set, and their size as JSON,
// which is more than they take in either store.
type weighingDB struct {
	*table.CountingDB
	bytes   int64
	written map[string]int
}

func (db *weighingDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	return db.CountingDB.Update(ctx, func(w table.Writer) error { return fn(weighingWriter{w, db}) })
}

type weighingWriter struct {
	table.Writer
	db *weighingDB
}

func (w weighingWriter) Write(c table.RowWrite) {
	if w.db.written != nil && c.Op != table.OpDelete {
		text, _ := json.Marshal(c.Row) // rows are plain data
		w.db.bytes += int64(len(text))
		w.db.written[c.Schema.Name]++
	}
	w.Writer.Write(c)
}
