package maintenance

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	choresPerPass   = 200
	choresPerTenant = 8
	rowsPerStep     = 250
	// A lane is fed while fewer than this wait in its queue.
	lowWater = 2 * rowsPerStep
	// A step is given up after stepTimeout, and a pass begins no tenant's turn after passTime.
	stepTimeout, passTime = 5 * time.Second, 2 * time.Second
)

// Worker gives a few chores of each tenant one step in turn, so that no tenant's
// chores hold up another's.
type Worker struct {
	store lifecycle.Store
	pool  string
	// after is the last tenant that had its turn, and within the last chore of
	// each tenant that has many.
	after  table.Key
	within map[string]table.Key
	// fed is what may have been added to each tenant's lanes since fedSince, which
	// the counters do not show until the dispatcher has had time to read of it.
	fed      map[string][fire.Lanes]int
	fedSince time.Time
	setbacks map[choreKey]setback
}

// NewWorker returns a Worker for one pool. It is not safe for concurrent use.
func NewWorker(storage lifecycle.Store, pool string) *Worker {
	return &Worker{store: storage, pool: pool, within: map[string]table.Key{}, setbacks: map[choreKey]setback{}}
}

// progress is what one step of a chore came to.
type progress int

const (
	blocked  progress = iota // nothing to do until something else moves
	idle                     // changed, and has nothing to do for a good while
	paced                    // changed, and can go on after a while
	busy                     // changed, and can go on at once
	finished                 // nothing is left
)

// turn is one step of one chore, in its transaction.
type turn struct {
	*lifecycle.Tx
	item   *store.MaintenanceItem
	tenant *store.Tenant
	size   table.StepSize
	room   room
	// inPool is set while the dispatcher holds the tenant.
	inPool bool
	seen   sighting
}

// Step takes one turn through a page of the chores. A chore that fails is logged
// and rests, while the others go on. Only a failure to list them is returned.
func (w *Worker) Step(ctx context.Context) (more bool, err error) {
	chores, counters, err := w.page(ctx)
	if err != nil {
		return false, err
	}
	began := w.store.Now()
	if w.fed == nil || began.Sub(w.fedSince).Abs() > time.Second {
		w.fed, w.fedSince = map[string][fire.Lanes]int{}, began
	}
	failed := false // in the turn of the present tenant, which then ends
	for i, item := range chores {
		if i > 0 && item.Tenant != chores[i-1].Tenant {
			if failed = false; w.store.Now().Sub(began) > passTime {
				w.after = table.Key{chores[i-1].Tenant}
				return true, nil
			}
		}
		if !failed && ctx.Err() == nil {
			var again bool
			again, failed = w.try(ctx, item, counters[i])
			more = more || again
		}
	}
	if !more {
		w.fed = nil // the caller pauses now
	}
	return more, nil
}

// try gives a chore one step, unless it is resting, and reports whether there
// may be more to do at once.
func (w *Worker) try(ctx context.Context, item *store.MaintenanceItem, counter *store.Counter) (more, failed bool) {
	key := keyOf(item)
	s := w.setbacks[key]
	if s.resting(w.store.Now()) {
		return false, false
	}
	p, err := w.step(ctx, item, counter, s.size)
	if s = s.after(p, err, w.store.Now()); s == (setback{}) {
		delete(w.setbacks, key)
	} else {
		w.setbacks[key] = s
	}
	if err == nil {
		return p == busy || p == finished, false
	}
	if ctx.Err() == nil {
		slog.WarnContext(ctx, "chore failed", "pool", w.pool, "tenant", item.Tenant, "kind", item.Kind, "rest", s.rest, "error", err)
	}
	return s.rest == 0, true
}

// page reads the next tenants' chores, a few of each.
func (w *Worker) page(ctx context.Context) (chores []*store.MaintenanceItem, counters []*store.Counter, err error) {
	err = w.store.DB.View(ctx, func(r table.Reader) error {
		rows, err := store.MaintenanceItems.Scan(store.SkipDamaged(r), table.Range{Prefix: table.Key{w.pool}, After: w.after, Limit: choresPerPass})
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
		for i, item := range chores {
			keys[i] = table.Key{w.pool, item.Tenant}
		}
		// Counters are read here, so that no step locks the dispatcher's rows.
		counters, err = store.Counters.GetMany(store.SkipDamaged(r), keys)
		return err
	})
	return chores, counters, err
}

// rotate goes round the chores of a tenant that has more than one pass takes.
func (w *Worker) rotate(r table.Reader, tenant string) ([]*store.MaintenanceItem, error) {
	own := table.Range{Prefix: table.Key{w.pool, tenant}, After: w.within[tenant], Limit: choresPerTenant}
	chores, err := store.MaintenanceItems.Scan(store.SkipDamaged(r), own)
	if delete(w.within, tenant); len(chores) == choresPerTenant {
		w.within[tenant] = store.MaintenanceItems.KeyOf(chores[len(chores)-1])[len(own.Prefix):]
	}
	return chores, err
}

// feeds is the queue that each kind of chore fills.
var feeds = map[store.MaintenanceKind]fire.RunQueue{store.MakeCatchUpFires: fire.CatchUpQueue, store.MakeBatchFires: fire.BackfillQueue}

// step runs one turn.
func (w *Worker) step(ctx context.Context, listed *store.MaintenanceItem, counter *store.Counter, size table.StepSize) (p progress, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			p, err = blocked, fmt.Errorf("%w: %v\n%s", lifecycle.ErrPanic, cause, debug.Stack())
		}
	}()
	queue, feeding := feeds[listed.Kind]
	lane, added := queue.Lane(), w.fed[listed.Tenant]
	if feeding && counter != nil && counter.Length[queue]+int64(added[lane]) >= lowWater {
		return blocked, nil
	}
	seen, err := w.look(ctx, *listed, size)
	if err != nil || seen.blocked {
		return blocked, err
	}
	var t turn
	_, err = w.store.UpdateShared(ctx, w.pool, func(tx *lifecycle.Tx) (err error) {
		t, p = turn{Tx: tx, inPool: counter != nil, size: size, seen: seen}, blocked
		if t.item, err = store.MaintenanceItems.Get(tx.W, store.MaintenanceItems.KeyOf(listed)...); t.item == nil {
			return err
		}
		if t.item.Stage != listed.Stage || !bytes.Equal(t.item.Cursor, listed.Cursor) {
			return nil // restarted, or moved on by another, since it was looked at
		}
		if listed.Tenant != "" {
			if t.tenant, err = store.Tenants.Get(tx.W, listed.Tenant); err != nil {
				return err
			}
		}
		if feeding && t.tenant != nil && counter != nil {
			t.room = roomIn(queue, counter, t.tenant.MaxWaiting, added[lane], size.Of(rowsPerStep))
		}
		switch p, err = t.run(); p {
		case finished:
			store.MaintenanceItems.DeleteRow(tx.W, t.item)
		case idle, paced, busy:
			store.MaintenanceItems.Replace(tx.W, t.item)
		}
		return err
	})
	// Catch-up can feed its lane and leave its own row as it was.
	if err == nil && (p != blocked || listed.Kind == store.MakeCatchUpFires) {
		added[lane] += t.room.fires
		w.fed[listed.Tenant] = added
	}
	return p, err
}

func (t *turn) run() (progress, error) {
	switch {
	case t.item.Tenant == "": // the pool's own
	case t.tenant == nil:
		return finished, nil
	case t.tenant.DispatchPool != t.item.Pool:
		moved := *t.item
		moved.Pool = t.tenant.DispatchPool
		store.MaintenanceItems.Put(t.W, &moved)
		return finished, nil
	case t.tenant.Deleting && t.item.Kind != store.EraseTenant:
		return finished, nil
	}
	switch t.item.Kind {
	case store.EraseTenant:
		return t.erase()
	case store.MakeCatchUpFires:
		return t.catchUp()
	case store.MakeBatchFires:
		return t.feedBatch()
	case store.RequestPurge:
		return t.beginPurge()
	case store.RunPurge:
		return t.purge()
	case store.CancelLaterJobs:
		return t.cancelLater()
	case store.TrimEndedTriggers:
		return t.trim()
	case store.RequeueResumed:
		done, err := t.RequeueResumed(t.item.Tenant, t.item.Subject, t.size.Of(rowsPerStep))
		return busyUntil(done), err
	case store.WakeParked:
		done, err := t.WakeParked(t.item.Tenant, t.item.Subject)
		return busyUntil(done), err
	default:
		return blocked, fmt.Errorf("unknown kind %q", t.item.Kind)
	}
}

func busyUntil(done bool) progress {
	if done {
		return finished
	}
	return busy
}
