// Package lifecycle holds every transition of a trigger, a fire and a slot.
//
// A Change gathers the transitions of one transaction. It never touches the
// dispatcher's counters and lines: it writes one letter to the pool's inbox
// instead, in the same commit, so the two cannot disagree for long and never
// disagree for good.
package lifecycle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/goccy/go-json"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Rules are the deployment's settings that transitions depend on.
type Rules struct {
	// Grace is how late an instant may be before it counts as missed.
	Grace time.Duration
	// Retention is how long history is kept.
	Retention time.Duration
}

// DefaultRules are a grace of a minute and 30 days of history.
var DefaultRules = Rules{Grace: time.Minute, Retention: 30 * 24 * time.Hour}

// ClockSkew is how far apart the clocks of two functions may be.
const ClockSkew = time.Minute

// Books is a database, and the rules and clock that it is kept by.
type Books struct {
	DB table.DB
	Rules
	// Clock stands in for time.Now when set.
	Clock func() time.Time
}

// Now reads the clock. The result has no monotonic part, like a stored time.
func (b Books) Now() time.Time {
	if b.Clock != nil {
		return b.Clock().UTC()
	}
	return time.Now().UTC()
}

// Update runs one Change in a transaction of its own, again if that aborts. It
// returns the mark of the attempts that ended, if any did, for publishing.
func (b Books) Update(ctx context.Context, pool string, apply func(*Change) error) (mark *store.Mark, err error) {
	err = b.DB.Update(ctx, func(w table.Writer) error {
		c := b.Begin(w, pool)
		if err := apply(c); err != nil {
			return err
		}
		mark, err = c.Seal()
		return err
	})
	if err != nil {
		return nil, err
	}
	return mark, nil
}

// Change is the unit of work of one transaction in one pool. A transaction
// cannot read its own writes, so a Change keeps each row that it may touch
// twice.
type Change struct {
	// W is the transaction, and Now the one reading of the clock that it uses.
	W   table.Writer
	Now time.Time

	pool  string
	rules Rules

	news   store.News
	notes  map[string]*store.Note
	events []fire.Event

	fires    rows[fire.ID, store.Fire]
	pools    rows[name, store.Pool]
	tenants  rows[name, store.Tenant]
	usages   rows[name, store.Usage]
	triggers rows[owned, store.Trigger]
	stints   rows[stintKey, store.Stint]
	jobs     rows[owned, store.Job]
	batches  rows[owned, store.Batch]
	latests  rows[owned, store.Latest]
	gates    rows[owned, store.Gate]
	paces    rows[name, store.Pace]
	// unparked is the last fire that each gate let go in this transaction.
	unparked map[owned]*store.Parking
	// inherited is the last stint, or nil, under the name of each new trigger.
	inherited map[owned]*store.Stint
}

// Begin starts a Change for the tenants whose Home is pool. The caller must
// Seal it before the transaction ends.
func (b Books) Begin(w table.Writer, pool string) *Change {
	return &Change{
		W: w, Now: b.Now(), pool: pool, rules: b.Rules,
		notes: map[string]*store.Note{}, unparked: map[owned]*store.Parking{}, inherited: map[owned]*store.Stint{},
		fires:    newRows(w, store.Fires, store.FireKey),
		pools:    newRows(w, store.Pools, name.key),
		tenants:  newRows(w, store.Tenants, name.key),
		usages:   newRows(w, store.Usages, name.key),
		triggers: newRows(w, store.Triggers, owned.key),
		stints:   newRows(w, store.Stints, stintKey.key),
		jobs:     newRows(w, store.Jobs, owned.key),
		batches:  newRows(w, store.Batches, owned.key),
		latests:  newRows(w, store.Latests, owned.key),
		gates:    newRows(w, store.Gates, owned.key),
		paces:    newRows(w, store.Paces, name.key),
	}
}

// Seal writes the letter to the dispatcher, and the mark of any attempt events.
func (c *Change) Seal() (*store.Mark, error) {
	if c.news.PoolChanged || len(c.news.Releases) > 0 || len(c.news.Notes) > 0 {
		Post(c.W, c.pool, c.news)
	}
	if len(c.events) == 0 {
		return nil, nil
	}
	events, err := json.Marshal(c.events)
	if err != nil {
		return nil, fmt.Errorf("encode attempt events: %w", err)
	}
	mark := &store.Mark{Pool: c.pool, Shard: rand.IntN(store.Shards), At: c.Now, ID: rand.Int64(), Events: events}
	store.Outbox.Put(c.W, mark)
	return mark, nil
}

// Post writes news to a pool's dispatcher, in as many letters as it takes.
func Post(w table.Writer, pool string, news store.News) {
	shard, first := rand.IntN(store.Shards), rand.Int64N(1<<62)
	for i, part := range news.Split() {
		store.Inbox.Put(w, &store.Letter{Pool: pool, Shard: shard, ID: first + int64(i), News: part})
	}
}

// Expiry is when history that is written now may be deleted.
func (c *Change) Expiry() time.Time { return c.Now.Add(c.rules.Retention) }

// SavePool stores the Change's pool and tells its dispatcher.
func (c *Change) SavePool(p *store.Pool) {
	c.pools.put(name(p.Name), p)
	c.news.PoolChanged = true
}

// SaveTenant stores a tenant and tells its dispatcher.
func (c *Change) SaveTenant(t *store.Tenant) {
	c.tenants.put(name(t.Name), t)
	c.note(t.Name).Changed = true
}

// Purge has the waiting work of a tenant, or with "" of the whole pool, checked
// against what was just deleted, discarded or cancelled. None of it can start
// meanwhile, since a claim makes the same check.
func (c *Change) Purge(tenant string) { c.order(tenant, store.PurgeChore, "") }

// EraseTenant stops a tenant's work and begins to delete its rows.
func (c *Change) EraseTenant(t *store.Tenant) {
	t.Deleting = true
	c.SaveTenant(t)
	c.order(t.Name, store.EraseChore, "")
}

func (c *Change) order(tenant string, kind store.ChoreKind, subject string) {
	store.Chores.Put(c.W, &store.Chore{Pool: c.pool, Tenant: tenant, Kind: kind, Subject: subject})
}

func (c *Change) note(tenant string) *store.Note {
	n := c.notes[tenant]
	if n == nil {
		n = &store.Note{Tenant: tenant}
		c.notes[tenant] = n
		c.news.Notes = append(c.news.Notes, n)
	}
	return n
}

// Usage returns a tenant's counts, with this Change's additions.
func (c *Change) Usage(tenant string) (*store.Usage, error) {
	u, err := c.usages.get(name(tenant))
	if u == nil && err == nil {
		u = &store.Usage{Tenant: tenant}
	}
	return u, err
}

// Announce publishes the events of committed marks. It may fail silently: the
// sweep announces again any mark that has not been counted.
type Announce func(ctx context.Context, marks []*store.Mark)
