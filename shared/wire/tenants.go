package wire

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// PoolSpec is what an administrator sets on a pool.
type PoolSpec struct {
	Slots    int      `json:"slots,omitempty" minimum:"1" maximum:"100000" doc:"How many attempts may be in flight. Default 1000."`
	Headroom *float64 `json:"headroom,omitempty" minimum:"0" exclusiveMaximum:"1" doc:"The fraction of the slots by which each tier's ceiling steps down. Default 0.1."`
}

// Pool is shared capacity.
type Pool struct {
	Name string `json:"name,omitempty" readOnly:"true"`
	PoolSpec
	Suspended bool `json:"suspended" readOnly:"true"`
}

// TenantSpec is what an administrator sets on a tenant.
type TenantSpec struct {
	Pool       string          `json:"pool,omitempty" doc:"The default is the pool named default. It can change only while the tenant is drained."`
	Weight     float64         `json:"weight,omitempty" minimum:"0.01" maximum:"1000" doc:"The tenant's share, relative to the others in its pool. Default 1."`
	StrictRate bool            `json:"strict_rate" required:"false" doc:"Never pass the rate quota, even when the pool is idle."`
	Quotas     Quotas          `json:"quotas,omitzero"`
	Grants     target.Grants   `json:"grants,omitzero" doc:"What the tenant's targets may use besides public URLs."`
	Members    map[string]Role `json:"members,omitempty" maxProperties:"100" doc:"Google identities by email, each a viewer, editor or operator."`
}

// Quotas are a tenant's limits.
type Quotas struct {
	Triggers int     `json:"triggers,omitempty" minimum:"1" maximum:"1000000000" doc:"Active triggers. Default 2000."`
	Rate     float64 `json:"rate,omitempty" minimum:"0.001" maximum:"1000000000" doc:"Dispatches per second. Default 50."`
	InFlight int     `json:"in_flight,omitempty" minimum:"1" maximum:"1000000000" doc:"Attempts in flight. Default 200."`
	Backfill int     `json:"backfill,omitempty" minimum:"1" maximum:"1000000000" doc:"Fires per backfill or redrive. Default 5000."`
	Waiting  int     `json:"waiting,omitempty" minimum:"1" maximum:"1000000000" doc:"Waiting fires per lane. Default 10000."`
	Later    int     `json:"later,omitempty" minimum:"1" maximum:"1000000000" doc:"Jobs whose time has not come. Default 1000000."`
}

// Tenant is a customer in one pool.
type Tenant struct {
	Name string `json:"name,omitempty" readOnly:"true"`
	TenantSpec
	Suspended  bool      `json:"suspended" readOnly:"true"`
	MovingFrom string    `json:"moving_from,omitempty" readOnly:"true" doc:"The pool that has yet to hand the tenant over."`
	Deleting   *Deletion `json:"deleting,omitempty" readOnly:"true" doc:"Present while the tenant's data is being erased."`
	Created    time.Time `json:"created,omitzero" readOnly:"true"`
}

// Deletion is how far the erasing of a tenant has come.
type Deletion struct {
	Stage int   `json:"stage" doc:"Counts up as each kind of data is done."`
	Rows  int64 `json:"rows" doc:"Rows erased so far."`
}

// BacklogChoice says what becomes of the work that built up in a suspension.
type BacklogChoice string

// The choices.
const (
	Release BacklogChoice = "release"
	Discard BacklogChoice = "discard"
)

// Resumption ends the suspension of a tenant or a pool.
type Resumption struct {
	Why
	Backlog BacklogChoice `json:"backlog" enum:"release,discard" doc:"Whether the work that built up runs or is cancelled."`
}
