package chores

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/quarantine"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

const (
	choresPerPass   = 200
	choresPerTenant = 8
	rowsPerStep     = 250
	// A lane is fed while fewer than this wait in its queue.
	lowWater = 2 * rowsPerStep
)

// Worker gives a few chores of each tenant one step in turn, so that no tenant's
// chores hold up another's.
type Worker struct {
	books lifecycle.Books
	pool  string
	// after is the last tenant that had its turn, and within the last chore of
	// each tenant that has many.
	after  table.Key
	within map[string]table.Key
	// fed is what may have been added to each tenant's lanes since fedSince, which
	// the counters do not show until the dispatcher has had time to read of it.
	fed      map[string][fair.Lanes]int
	fedSince time.Time
}

// NewWorker returns a Worker for one pool. It is not safe for concurrent use.
func NewWorker(books lifecycle.Books, pool string) *Worker {
	return &Worker{books: books, pool: pool, within: map[string]table.Key{}}
}

// progress is what one step of a chore came to.
type progress int

const (
	blocked  progress = iota // nothing to do until something else moves
	paced                    // changed, and can go on after a while
	busy                     // changed, and can go on at once
	finished                 // nothing is left
)

// turn is one step of one chore, in its transaction.
type turn struct {
	*lifecycle.Change
	chore  *store.Chore
	tenant *store.Tenant
	// room is how many fires the step may make.
	room int
	// inPool is set while the dispatcher holds the tenant.
	inPool bool
	seen   sighting
}

// Step takes one turn through a page of the chores.
func (w *Worker) Step(ctx context.Context) (more bool, err error) {
	chores, counters, err := w.page(ctx)
	if err != nil {
		return false, err
	}
	if now := w.books.Now(); w.fed == nil || now.Sub(w.fedSince).Abs() > time.Second {
		w.fed, w.fedSince = map[string][fair.Lanes]int{}, now
	}
	for i, chore := range chores {
		p, failure := w.step(ctx, chore, counters[i])
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s chore of tenant %q: %w", chore.Kind, chore.Tenant, failure))
		}
		more = more || p == busy || p == finished
	}
	if !more {
		w.fed = nil // the caller pauses now
	}
	return more, err
}

// page reads the next tenants' chores, a few of each.
func (w *Worker) page(ctx context.Context) (chores []*store.Chore, counters []*store.Counter, err error) {
	err = w.books.DB.View(ctx, func(r table.Reader) error {
		rows, err := store.Readable(store.Chores.Scan(r, table.Range{Prefix: table.Key{w.pool}, After: w.after, Limit: choresPerPass}))
		if err != nil {
			return err
		}
		if w.after = nil; len(rows) == choresPerPass {
			w.after = table.Key{rows[len(rows)-1].Tenant}
		}
		for len(rows) > 0 {
			tenant, n := rows[0].Tenant, 1
			for n < len(rows) && rows[n].Tenant == tenant {
				n++
			}
			own := rows[:n]
			if rows = rows[n:]; n > choresPerTenant || len(rows) == 0 && w.after != nil {
				if own, err = w.rotate(r, tenant); err != nil {
					return err
				}
			} else {
				delete(w.within, tenant)
			}
			chores = append(chores, own...)
		}
		keys := make([]table.Key, len(chores))
		for i, chore := range chores {
			keys[i] = table.Key{w.pool, chore.Tenant}
		}
		// Counters are read here, so that no step locks the dispatcher's rows.
		counters, err = store.Readable(store.Counters.GetMany(r, keys))
		return err
	})
	return chores, counters, err
}

// rotate goes round the chores of a tenant that has more than one pass takes.
func (w *Worker) rotate(r table.Reader, tenant string) ([]*store.Chore, error) {
	own := table.Range{Prefix: table.Key{w.pool, tenant}, After: w.within[tenant], Limit: choresPerTenant}
	chores, err := store.Readable(store.Chores.Scan(r, own))
	if delete(w.within, tenant); len(chores) == choresPerTenant {
		w.within[tenant] = store.Chores.KeyOf(chores[len(chores)-1])[len(own.Prefix):]
	}
	return chores, err
}

// feeds is the queue that each kind of chore fills.
var feeds = map[store.ChoreKind]fair.Queue{store.CatchUpChore: fair.CatchUpQueue, store.BatchChore: fair.BackfillQueue}

// step runs one turn.
func (w *Worker) step(ctx context.Context, listed *store.Chore, counter *store.Counter) (p progress, err error) {
	queue, feeding := feeds[listed.Kind]
	lane, added := queue.Lane(), w.fed[listed.Tenant]
	if feeding && counter != nil && counter.Length[queue]+int64(added[lane]) >= lowWater {
		return blocked, nil
	}
	seen, err := w.look(ctx, *listed)
	if err != nil {
		return blocked, err
	}
	var t turn
	_, err = quarantine.Update(ctx, w.books, w.pool, func(c *lifecycle.Change) (err error) {
		t, p = turn{Change: c, inPool: counter != nil, seen: seen}, blocked
		if t.chore, err = store.Chores.Get(c.W, store.Chores.KeyOf(listed)...); t.chore == nil {
			return err
		}
		if t.chore.Stage != listed.Stage || !bytes.Equal(t.chore.Cursor, listed.Cursor) {
			return nil // restarted, or moved on by another, since it was looked at
		}
		if listed.Tenant != "" {
			if t.tenant, err = store.Tenants.Get(c.W, listed.Tenant); err != nil {
				return err
			}
		}
		if feeding && t.tenant != nil && counter != nil {
			t.room = max(min(rowsPerStep, t.tenant.MaxWaiting-int(counter.Waiting(lane))-added[lane]), 0)
		}
		switch p, err = t.run(); p {
		case finished:
			store.Chores.DeleteRow(c.W, t.chore)
		case paced, busy:
			store.Chores.Replace(c.W, t.chore)
		}
		return err
	})
	// Catch-up can feed its lane and leave its own row as it was.
	if err == nil && (p != blocked || listed.Kind == store.CatchUpChore) {
		added[lane] += t.room
		w.fed[listed.Tenant] = added
	}
	return p, err
}

func (t *turn) run() (progress, error) {
	switch kind := t.chore.Kind; {
	case t.chore.Tenant == "":
		return t.purgePool()
	case t.tenant == nil:
		return finished, nil
	case t.tenant.Home != t.chore.Pool:
		moved := *t.chore
		moved.Pool = t.tenant.Home
		store.Chores.Put(t.W, &moved)
		return finished, nil
	case kind == store.EraseChore:
		return t.erase()
	case t.tenant.Deleting:
		return finished, nil
	case kind == store.CatchUpChore:
		return t.catchUp()
	case kind == store.BatchChore:
		return t.feedBatch()
	case kind == store.PurgeChore:
		return t.purge()
	case kind == store.ResumeChore:
		done, err := t.Resume(t.chore.Tenant, t.chore.Subject, rowsPerStep)
		return busyUntil(done), err
	default:
		return blocked, fmt.Errorf("unknown kind %q", kind)
	}
}

func busyUntil(done bool) progress {
	if done {
		return finished
	}
	return busy
}
