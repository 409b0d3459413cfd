package verify

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// cursor is where a check goes on. It takes the pools by name, and then the tenants.
type cursor struct {
	// Failed is set once a step has found a violation, or left something unchecked.
	Failed bool   `json:"failed,omitempty"`
	Pool   string `json:"pool,omitempty"`
	Tenant string `json:"tenant,omitempty"`
	// Created tells the tenant from a later one of its name.
	Created time.Time `json:"created,omitzero"`
	Stage   int       `json:"stage,omitempty"`
	Within  progress  `json:"within,omitzero"`
}

// progress is how far a stage has come. Each uses the fields that fit its rows.
type progress struct {
	// Entry, or Fire and Attempt, name the last row that was checked.
	Entry   *store.QueueEntry `json:"entry,omitempty"`
	Fire    *fire.ID          `json:"fire,omitempty"`
	Attempt int               `json:"attempt,omitempty"`
	Surplus *surplusSum       `json:"surplus,omitempty"`
	// Trigger's ledger has been checked back to Before, or all of it if that is zero.
	Trigger string    `json:"trigger,omitempty"`
	Before  time.Time `json:"before,omitzero"`
}

func (c cursor) valid() bool {
	p := c.Within
	storable := func(t time.Time) bool { return table.CheckTime(t) == nil }
	return c.Stage >= 0 && storable(p.Before) && (p.Fire == nil || storable(p.Fire.Instant)) &&
		(p.Entry == nil || storable(p.Entry.ReadyAt) && storable(p.Entry.Instant))
}
