package store

import (
	"encoding/json"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// EventBatch holds the attempt events of one commit until they are counted. Deleting
// it in the commit that counts them is what counts each once.
type EventBatch struct {
	Pool  string
	Shard int
	At    time.Time
	ID    int64

	// Events is a JSON array of fire.Event.
	Events []byte
}

// Outbox is keyed by pool, shard and time.
var Outbox = table.Define[EventBatch]("Outbox", 4)

// Decode returns the events. A damaged one is reported, and has none.
func (m *EventBatch) Decode() []fire.Event {
	var events []fire.Event
	if err := json.Unmarshal(m.Events, &events); err != nil {
		slog.Error("unreadable attempt events", "pool", m.Pool, "at", m.At, "error", err)
		return nil
	}
	return events
}

// Histogram sums up the attempts of one class that started in one minute.
type Histogram struct {
	// Scope is a tenant's name, or a PoolScope.
	Scope  string
	Minute time.Time
	Class  fire.Class
	// Shard spreads the writers of a pool's rows. A tenant's rows use 0.
	Shard int

	Attempts  int64
	Succeeded int64
	// Lateness is an encoded sketch, in seconds.
	Lateness    []byte
	MaxLateness time.Duration
	// Smear is the sum over all attempts.
	Smear    time.Duration
	MaxSmear time.Duration
	Expires  time.Time `table:"expires"`
}

// Histograms is keyed by scope, minute, class and shard.
var Histograms = table.Define[Histogram]("Histograms", 4)

// WithinQuota is the Histogram class of the on-time attempts that are marked so.
// They are kept apart from the rest of their class, which costs no further row.
const WithinQuota fire.Class = "within-quota"

// PoolScope is the Histogram scope that covers a pool. No tenant has such a name.
func PoolScope(pool string) string { return "/" + pool }

// HourlyUsage sums up the work of one tenant in one hour. Package usage keeps it.
type HourlyUsage struct {
	Pool   string
	Hour   time.Time
	Tenant string

	// Attempts counts those that started in the hour, and have ended.
	Attempts  int64
	Succeeded int64
	// CatchUp counts the first attempts of catch-up fires.
	CatchUp int64
	// SlotSeconds is the part of the hour that ended attempts ran for, and
	// WaitSeconds the part that they waited past due, catch-up and backfill aside.
	SlotSeconds float64
	WaitSeconds float64
	Expires     time.Time `table:"expires"`

	// Weight is the tenant's when it last had work in the hour, or zero if that is not known.
	Weight float64
	// Since is a time at or before the first work of the hour.
	Since time.Time
	// SeenSeconds is the waiting that looks at the tenant's queues found up to
	// SeenUntil, and MostSeen the most fires that one look found.
	SeenSeconds float64
	MostSeen    int64
	SeenUntil   time.Time
}

// HourlyUsages is keyed by pool, hour and tenant.
var HourlyUsages = table.Define[HourlyUsage]("Uses", 3)
