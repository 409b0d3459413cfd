// Package lifecycle holds every transition of a trigger, a fire and a slot.
//
// A Change gathers the transitions of one transaction. It never touches the
// dispatcher's counters and lines: it writes one letter to the pool's inbox
// instead, in the same commit, so the two cannot disagree for long and never
// disagree for good.
package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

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

// Store is a database, and the rules and clock that it is kept by.
type Store struct {
	DB table.DB
	Rules
	// Clock stands in for time.Now when set.
	Clock func() time.Time
}

// Now reads the clock. The result has no monotonic part, like a stored time.
func (b Store) Now() time.Time {
	if b.Clock != nil {
		return b.Clock().UTC()
	}
	return time.Now().UTC()
}

// Update runs one Change in a transaction of its own, again if that aborts. It
// returns the mark of the attempts that ended, if any did, for publishing.
func (b Store) Update(ctx context.Context, pool string, apply func(*Tx) error) (events *store.EventBatch, err error) {
	err = b.DB.Update(ctx, func(w table.Writer) error {
		tx := b.Begin(w, pool)
		if err := apply(tx); err != nil {
			return err
		}
		events, err = tx.Finish()
		return err
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// Tx is the unit of work of one transaction in one pool. A transaction
// cannot read its own writes, so a Change keeps each row that it may touch
// twice.
type Tx struct {
	// W is the transaction, and Now the one reading of the clock that it uses.
	W   table.Writer
	Now time.Time

	pool  string
	rules Rules

	poolDelta    store.PoolDelta
	tenantDeltas map[string]*store.TenantDelta
	events       []fire.Event

	fires            rows[fire.ID, store.Fire]
	pools            rows[name, store.Pool]
	tenants          rows[name, store.Tenant]
	quotaCounts      rows[name, store.QuotaCount]
	triggers         rows[owned, store.Trigger]
	scheduleVersions rows[scheduleVersionKey, store.ScheduleVersion]
	jobs             rows[owned, store.Job]
	batches          rows[owned, store.Batch]
	latests          rows[owned, store.LatestCatchUp]
	gates            rows[owned, store.Gate]
	paces            rows[name, store.RateWindow]
	// unparked is the last fire that each gate let go in this transaction.
	unparked map[owned]*store.ParkedFire
	// inherited is the last schedule version, or nil, under the name of each new trigger.
	inherited map[owned]*store.ScheduleVersion
}

// Begin starts a Change for the tenants whose Home is pool. The caller must
// Seal it before the transaction ends.
func (b Store) Begin(w table.Writer, pool string) *Tx {
	return &Tx{
		W: w, Now: b.Now(), pool: pool, rules: b.Rules,
		tenantDeltas: map[string]*store.TenantDelta{}, unparked: map[owned]*store.ParkedFire{}, inherited: map[owned]*store.ScheduleVersion{},
		fires:            newRows(w, store.Fires, store.FireKey),
		pools:            newRows(w, store.Pools, name.key),
		tenants:          newRows(w, store.Tenants, name.key),
		quotaCounts:      newRows(w, store.QuotaCounts, name.key),
		triggers:         newRows(w, store.Triggers, owned.key),
		scheduleVersions: newRows(w, store.ScheduleVersions, scheduleVersionKey.key),
		jobs:             newRows(w, store.Jobs, owned.key),
		batches:          newRows(w, store.Batches, owned.key),
		latests:          newRows(w, store.LatestCatchUps, owned.key),
		gates:            newRows(w, store.Gates, owned.key),
		paces:            newRows(w, store.RateWindows, name.key),
	}
}

// Finish writes the letter to the dispatcher, and the mark of any attempt events.
func (tx *Tx) Finish() (*store.EventBatch, error) {
	if tx.poolDelta.PoolChanged || len(tx.poolDelta.Releases) > 0 || len(tx.poolDelta.Tenants) > 0 {
		SendToInbox(tx.W, tx.pool, tx.poolDelta)
	}
	if len(tx.events) == 0 {
		return nil, nil
	}
	events, err := json.Marshal(tx.events)
	if err != nil {
		return nil, fmt.Errorf("encode attempt events: %w", err)
	}
	batch := &store.EventBatch{Pool: tx.pool, Shard: rand.IntN(store.Shards), At: tx.Now, ID: rand.Int64(), Events: events}
	store.Outbox.Put(tx.W, batch)
	return batch, nil
}

// SendToInbox writes news to a pool's dispatcher, in as many letters as it takes.
func SendToInbox(w table.Writer, pool string, delta store.PoolDelta) {
	shard, first := rand.IntN(store.Shards), rand.Int64N(1<<62)
	for i, part := range delta.Split() {
		store.Inbox.Put(w, &store.InboxMessage{Pool: pool, Shard: shard, ID: first + int64(i), Delta: part})
	}
}

// Expiry is when history that is written now may be deleted.
func (tx *Tx) Expiry() time.Time { return tx.Now.Add(tx.rules.Retention) }

// SavePool stores the Change's pool and tells its dispatcher.
func (tx *Tx) SavePool(p *store.Pool) {
	tx.pools.put(name(p.Name), p)
	tx.poolDelta.PoolChanged = true
}

// SaveTenant stores a tenant and tells its dispatcher.
func (tx *Tx) SaveTenant(t *store.Tenant) {
	tx.tenants.put(name(t.Name), t)
	tx.delta(t.Name).Changed = true
}

// RequestPurge has the waiting work of a tenant, or with "" of the whole pool, checked
// against what was just deleted, discarded or cancelled. None of it can start
// meanwhile, since a claim makes the same check.
func (tx *Tx) RequestPurge(tenant string) { tx.requestMaintenance(tenant, store.RequestPurge, "") }

// EraseTenant stops a tenant's work and begins to delete its rows.
func (tx *Tx) EraseTenant(t *store.Tenant) {
	t.Deleting = true
	tx.SaveTenant(t)
	tx.requestMaintenance(t.Name, store.EraseTenant, "")
}

func (tx *Tx) requestMaintenance(tenant string, kind store.MaintenanceKind, subject string) {
	store.MaintenanceItems.Put(tx.W, &store.MaintenanceItem{Pool: tx.pool, Tenant: tenant, Kind: kind, Subject: subject})
}

func (tx *Tx) delta(tenant string) *store.TenantDelta {
	n := tx.tenantDeltas[tenant]
	if n == nil {
		n = &store.TenantDelta{Tenant: tenant}
		tx.tenantDeltas[tenant] = n
		tx.poolDelta.Tenants = append(tx.poolDelta.Tenants, n)
	}
	return n
}

// QuotaCount returns a tenant's counts, with this Change's additions.
func (tx *Tx) QuotaCount(tenant string) (*store.QuotaCount, error) {
	u, err := tx.quotaCounts.get(name(tenant))
	if u == nil && err == nil {
		u = &store.QuotaCount{Tenant: tenant}
	}
	return u, err
}

// PublishEvents publishes the events of committed marks. It may fail silently: the
// sweep announces again any mark that has not been counted.
type PublishEvents func(ctx context.Context, marks []*store.EventBatch)
