package maintenance

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	itemsPerPass   = 200
	itemsPerTenant = 8
	// A pass starts on no further tenant after maxPassTime.
	maxPassTime = 2 * time.Second
	// An item that fails waits minBackoff, and then twice as long each time.
	minBackoff, maxBackoff = time.Second, time.Minute
	// idleBackoff is the wait of an item whose steps are costly, and found nothing to do.
	idleBackoff = 10 * time.Second
)

// Maintainer does a pool's maintenance items. Each pass gives one step to a few items of
// each tenant, so that no tenant's items hold up another's.
type Maintainer struct {
	store lifecycle.Store
	pool  string
	// The next pass begins after lastTenant. For a tenant with more than
	// itemsPerTenant, it begins after that tenant's lastItem.
	lastTenant table.Key
	lastItem   map[string]table.Key
	// uncounted is the most fires that steps have added to each tenant's lanes since
	// uncountedSince. The counters show them only once the dispatcher has read its inbox.
	uncounted      map[string][fire.Lanes]int
	uncountedSince time.Time
	backoffs       map[itemKey]backoff
}

// NewMaintainer returns a Maintainer for one pool. It is not safe for concurrent use.
func NewMaintainer(s lifecycle.Store, pool string) *Maintainer {
	return &Maintainer{store: s, pool: pool, lastItem: map[string]table.Key{}, backoffs: map[itemKey]backoff{}}
}

// Step makes one pass over a page of items. An item that fails is logged and backs
// off, while other tenants' go on. Only a failure to list them is returned.
func (m *Maintainer) Step(ctx context.Context) (more bool, err error) {
	items, counters, err := m.listItems(ctx)
	if err != nil {
		return false, err
	}
	began := m.store.Now()
	if m.uncounted == nil || began.Sub(m.uncountedSince).Abs() > time.Second {
		m.uncounted, m.uncountedSince = map[string][fire.Lanes]int{}, began
	}
	tenantFailed := false // if so, the rest of its items wait for the next pass
	for i, item := range items {
		if i > 0 && item.Tenant != items[i-1].Tenant {
			if tenantFailed = false; m.store.Now().Sub(began) > maxPassTime {
				m.lastTenant = table.Key{items[i-1].Tenant}
				return true, nil
			}
		}
		if !tenantFailed && ctx.Err() == nil {
			var again bool
			again, tenantFailed = m.stepUnlessBackingOff(ctx, item, counters[i])
			more = more || again
		}
	}
	if !more {
		m.uncounted = nil // the caller now sleeps, and the counters catch up
	}
	return more, nil
}

func (m *Maintainer) stepUnlessBackingOff(ctx context.Context, item *store.MaintenanceItem, counter *store.Counter) (more, failed bool) {
	key := itemKey{item.Tenant, item.Kind, item.Subject}
	b := m.backoffs[key]
	if b.waiting(m.store.Now()) {
		return false, false
	}
	p, err := m.runStep(ctx, item, counter, b.size)
	if b = b.after(p, err, m.store.Now()); b == (backoff{}) {
		delete(m.backoffs, key)
	} else {
		m.backoffs[key] = b
	}
	if err == nil {
		return p == continueNow || p == finished, false
	}
	if ctx.Err() == nil {
		slog.WarnContext(ctx, "maintenance failed", "pool", m.pool, "tenant", item.Tenant, "kind", item.Kind, "backoff", b.wait, "error", err)
	}
	return b.wait == 0, true
}

// listItems reads a few items of each of the next tenants, with each item's tenant's counter.
func (m *Maintainer) listItems(ctx context.Context) (items []*store.MaintenanceItem, counters []*store.Counter, err error) {
	err = m.store.DB.View(ctx, func(r table.Reader) error {
		rows, err := store.MaintenanceItems.Scan(store.SkipDamaged(r), table.Range{Prefix: table.Key{m.pool}, After: m.lastTenant, Limit: itemsPerPass})
		if err != nil {
			return err
		}
		if m.lastTenant = nil; len(rows) == itemsPerPass {
			m.lastTenant = table.Key{rows[len(rows)-1].Tenant}
		}
		for len(rows) > 0 {
			tenant, n := rows[0].Tenant, 1
			for n < len(rows) && rows[n].Tenant == tenant {
				n++
			}
			own := rows[:n]
			rows = rows[n:]
			if cutShort := len(rows) == 0 && m.lastTenant != nil; cutShort || n > itemsPerTenant {
				if own, err = m.nextItemsOf(r, tenant); err != nil {
					return err
				}
			} else {
				delete(m.lastItem, tenant)
			}
			items = append(items, own...)
		}
		// Counters are read here, so that no step locks the dispatcher's rows.
		counterKey := func(item *store.MaintenanceItem) table.Key { return table.Key{m.pool, item.Tenant} }
		counters, err = table.GetEach(store.SkipDamaged(r), store.Counters, items, counterKey)
		return err
	})
	return items, counters, err
}

// nextItemsOf cycles through the items of a tenant that has more than one pass takes.
func (m *Maintainer) nextItemsOf(r table.Reader, tenant string) ([]*store.MaintenanceItem, error) {
	own := table.Range{Prefix: table.Key{m.pool, tenant}, After: m.lastItem[tenant], Limit: itemsPerTenant}
	items, err := store.MaintenanceItems.Scan(store.SkipDamaged(r), own)
	if delete(m.lastItem, tenant); len(items) == itemsPerTenant {
		m.lastItem[tenant] = store.MaintenanceItems.KeyOf(items[len(items)-1])[len(own.Prefix):]
	}
	return items, err
}

type itemKey struct {
	tenant  string
	kind    store.MaintenanceKind
	subject string
}

// backoff slows down an item whose steps have failed or found nothing to do.
type backoff struct {
	size table.StepSize
	// wait is the length of the last wait, which ends at until.
	wait  time.Duration
	until time.Time
}

// after returns the backoff that follows a step. One that was too large is tried
// again at once, at half the size, and the item keeps that size until it is finished.
func (b backoff) after(p progress, err error, now time.Time) backoff {
	size, shrunk := b.size.ShrinkAfter(err)
	switch {
	case shrunk && errors.Is(err, table.ErrTooLarge):
		return backoff{size: size}
	case err != nil:
		wait := min(max(2*b.wait, minBackoff), maxBackoff)
		return backoff{size: size, wait: wait, until: now.Add(wait)}
	case p == finished:
		return backoff{}
	case p == idle:
		return backoff{size: size, wait: idleBackoff, until: now.Add(idleBackoff)}
	default:
		return backoff{size: size}
	}
}

// waiting is false if the clock has been set back, which would lengthen the wait.
func (b backoff) waiting(now time.Time) bool {
	return now.Before(b.until) && b.until.Sub(now) <= b.wait
}
