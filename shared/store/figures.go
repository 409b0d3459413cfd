package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// Mark holds the attempt events of one commit until they are counted. Deleting
// it in the commit that counts them is what counts each once.
type Mark struct {
	Pool  string
	Shard int
	At    time.Time
	ID    int64

	// Events is a JSON array of fire.Event.
	Events []byte
}

// Outbox is keyed by pool, shard and time.
var Outbox = table.Define[Mark]("Outbox", 4)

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

// PoolScope is the Histogram scope that covers a pool. No tenant has such a name.
func PoolScope(pool string) string { return "/" + pool }

// Use sums up the attempts of one tenant that started in one hour.
type Use struct {
	Pool   string
	Hour   time.Time
	Tenant string

	Attempts  int64
	Succeeded int64
	// CatchUp counts the first attempts of catch-up fires.
	CatchUp int64
	// SlotSeconds is the time that calls took. WaitSeconds is the time that
	// they waited past due, catch-up and backfill aside.
	SlotSeconds float64
	WaitSeconds float64
	Expires     time.Time `table:"expires"`
}

// Uses is keyed by pool, hour and tenant.
var Uses = table.Define[Use]("Uses", 3)
