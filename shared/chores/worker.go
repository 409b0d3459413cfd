package chores

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/quarantine"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

const (
	choresPerPass = 200
	rowsPerStep   = 250
	// A lane is fed while fewer than this wait in its queue.
	lowWater = 2 * rowsPerStep
)

// Worker gives each of a pool's chores one step in turn, so that no tenant's
// chores hold up another's.
type Worker struct {
	books lifecycle.Books
	pool  string
	after table.Key
}

// NewWorker returns a Worker for one pool. It is not safe for concurrent use.
func NewWorker(books lifecycle.Books, pool string) *Worker { return &Worker{books: books, pool: pool} }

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
}

// Step takes one turn through a page of the chores.
func (w *Worker) Step(ctx context.Context) (more bool, err error) {
	chores, counters, err := w.page(ctx)
	if err != nil {
		return false, err
	}
	fed := map[string][fair.Lanes]int{}
	for i, chore := range chores {
		p, failure := w.step(ctx, chore, counters[i], fed)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s chore of tenant %q: %w", chore.Kind, chore.Tenant, failure))
		}
		more = more || p == busy
	}
	return more, err
}

func (w *Worker) page(ctx context.Context) (chores []*store.Chore, counters []*store.Counter, err error) {
	err = w.books.DB.View(ctx, func(r table.Reader) (err error) {
		page := table.Range{Prefix: table.Key{w.pool}, After: w.after, Limit: choresPerPass}
		if chores, err = store.Readable(store.Chores.Scan(r, page)); err != nil {
			return err
		}
		keys := make([]table.Key, len(chores))
		for i, chore := range chores {
			keys[i] = table.Key{w.pool, chore.Tenant}
		}
		// Counters are read here, so that no step locks the dispatcher's rows.
		counters, err = store.Readable(store.Counters.GetMany(r, keys))
		return err
	})
	w.after = nil
	if len(chores) == choresPerPass {
		w.after = store.Chores.KeyOf(chores[len(chores)-1])[1:]
	}
	return chores, counters, err
}

// feeds is the queue that each kind of chore fills.
var feeds = map[store.ChoreKind]fair.Queue{store.CatchUpChore: fair.CatchUpQueue, store.BatchChore: fair.BackfillQueue}

// step runs one turn. fed counts what this pass may have added to each tenant's
// lanes, which the counters do not show yet.
func (w *Worker) step(ctx context.Context, listed *store.Chore, counter *store.Counter, fed map[string][fair.Lanes]int) (p progress, err error) {
	queue, feeding := feeds[listed.Kind]
	lane, added := queue.Lane(), fed[listed.Tenant]
	if feeding && counter != nil && counter.Length[queue]+int64(added[lane]) >= lowWater {
		return blocked, nil
	}
	var t turn
	_, err = quarantine.Update(ctx, w.books, w.pool, func(c *lifecycle.Change) (err error) {
		t, p = turn{Change: c, inPool: counter != nil}, blocked
		if t.chore, err = store.Chores.Get(c.W, store.Chores.KeyOf(listed)...); t.chore == nil {
			return err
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
	if err == nil && p != blocked {
		added[lane] += t.room
		fed[listed.Tenant] = added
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

// nextPage scans the part of a range that follows the chore's cursor, and moves
// the cursor on. After the last page the cursor is empty again.
func nextPage[R any](t *turn, tab *table.Table[R], r table.Range, limit int) (rows []*R, last bool, err error) {
	if len(t.chore.Cursor) > 0 {
		var previous R
		if err := json.Unmarshal(t.chore.Cursor, &previous); err != nil {
			return nil, false, fmt.Errorf("decode cursor: %w", err)
		}
		r.From, r.After = nil, tab.KeyOf(&previous)[len(r.Prefix):]
	}
	r.Limit = limit
	if rows, err = store.Readable(tab.Scan(t.W, r)); err != nil {
		return nil, false, err
	}
	t.chore.Cursor = nil
	if len(rows) == limit {
		t.chore.Cursor, err = json.Marshal(rows[limit-1])
	}
	return rows, len(rows) < limit, err
}

func (t *turn) ofTenant() table.Range { return table.Range{Prefix: table.Key{t.chore.Tenant}} }
