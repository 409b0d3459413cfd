// Package manifest reads and writes configuration files, and works out what
// applying one would change.
package manifest

import (
	"reflect"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// Config is what a set of files asks for. The zero value asks for nothing.
type Config struct {
	Pools   []Pool   `json:"pools,omitempty"`
	Tenants []Tenant `json:"tenants,omitempty" doc:"A tenant may appear many times, in any files, if only one entry has its settings."`
}

// Pool is a pool to create or replace.
type Pool struct {
	Source `json:"-"`
	Name   string `json:"name"`
	wire.PoolSpec
}

// Tenant is a tenant's settings, its triggers, or both.
type Tenant struct {
	Source `json:"-"`
	Name   string `json:"name"`
	wire.TenantSpec
	// Triggers is nil where the files have no such list, which is never pruned.
	Triggers []Trigger `json:"triggers,omitzero"`
}

// Trigger is a trigger to create or replace.
type Trigger struct {
	Source `json:"-"`
	Name   string `json:"name"`
	wire.TriggerSpec
}

// hasSettings reports whether t replaces the tenant's settings. An entry with
// only a name and triggers leaves them to someone else.
func (t Tenant) hasSettings() bool {
	for _, f := range t.fields {
		if f.path != "name" && f.path != "triggers" {
			return true
		}
	}
	return !reflect.ValueOf(t.TenantSpec).IsZero()
}
