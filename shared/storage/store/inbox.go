package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Shards spreads the time-ordered keys of a pool's inbox and outbox, which
// would otherwise all go to one Spanner server.
const Shards = 4

// InboxMessage carries one commit's news to a pool's dispatcher.
type InboxMessage struct {
	Pool  string
	Shard int
	At    time.Time `table:"commit"`
	ID    int64

	Delta PoolDelta `table:"column=News"`
}

// Inbox is keyed by pool, shard and commit time.
var Inbox = table.Define[InboxMessage]("Inbox", 4)

// PoolDelta is what changed.
type PoolDelta struct {
	PoolChanged bool           `json:"pool_changed,omitempty"`
	Releases    []Release      `json:"releases,omitempty"`
	Tenants     []*TenantDelta `json:"notes,omitempty"`
}

// Release gives back a slot.
type Release struct {
	SlotRef
	Tenant string        `json:"t"`
	Queue  fire.RunQueue `json:"q,omitempty"`
	Tier   fire.Tier     `json:"r,omitempty"`
	Held   time.Duration `json:"h,omitempty"`
	// Unused is set when no call was made.
	Unused bool `json:"u,omitempty"`
}

// TenantDelta is the news of one tenant. Its numbers are added to the Counter's.
type TenantDelta struct {
	Tenant string `json:"tenant"`
	// Changed says that the tenant's own row is to be read again.
	Changed       bool              `json:"changed,omitempty"`
	Add           []*QueueEntry     `json:"add,omitempty"`
	Withdraw      []*QueueEntry     `json:"withdraw,omitempty"`
	Parked        [fire.Lanes]int64 `json:"parked,omitzero"`
	Backlog       int64             `json:"backlog,omitempty"`
	Received      int64             `json:"received,omitempty"`
	ReceivedLater int64             `json:"received_later,omitempty"`
	// Finished is added to the tally of each batch that it names.
	Finished map[string]*BatchCount `json:"finished,omitempty"`
}
