package store

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// APIKey lets its holder act for a tenant.
type APIKey struct {
	Tenant string
	ID     string

	Name string
	Role string
	// Hash is the SHA-256 of the key.
	Hash    []byte
	Created time.Time
	Until   time.Time
}

// APIKeys is keyed by tenant and ID.
var APIKeys = table.Define[APIKey]("Keys", 2)

// Membership finds a Google identity's tenants without a scan of them all. A
// tenant's rows go when its deletion is asked for.
type Membership struct {
	Email  string
	Tenant string

	Role string
}

// Memberships is keyed by email and tenant.
var Memberships = table.Define[Membership]("Memberships", 2)

// IdempotentRequest remembers what a request with an Idempotency-Key made.
type IdempotentRequest struct {
	Tenant string
	Key    string

	// Request is a hash of what was asked, and Made names the fire or batch.
	Request  []byte
	ResultID string    `table:"column=Made"`
	Expires  time.Time `table:"expires"`
}

// IdempotentRequests is keyed by tenant and idempotency key.
var IdempotentRequests = table.Define[IdempotentRequest]("Replays", 2)
