package maintenance

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	triggersPerStep = 20
	// A trigger with more fires in history than firesPerTrigger is kept, unread.
	firesPerTrigger = 100
	// owedRows bounds the missed ranges, and the batches, that a step reads.
	owedRows = 1000
)

var trimmer = lifecycle.Author{Actor: "fairlane", Why: "it had ended, and the tenant had more ended triggers than its quota"}

// trim deletes the triggers that ended first, except where that would lose work.
// Once it reaches the quota it goes a little below, so that it is not needed for
// each that ends.
func (t *turn) trim() (progress, error) {
	usage, err := t.QuotaCount(t.tenant.Name)
	if err != nil {
		return blocked, err
	}
	quota := t.tenant.MaxTriggers
	enough := func() bool {
		return usage.ToTrim(quota) == 0 && (usage.EndedTriggers > quota || usage.EndedTriggers <= quota-quota/16)
	}
	if enough() {
		return finished, nil
	}
	owed, known, err := t.owedWork()
	if err != nil || !known {
		return idle, err
	}
	ended, last, err := nextPage(t.W, t.item, store.EndedTriggers, ofTenant(t.item), t.size.Of(triggersPerStep))
	if err != nil {
		return blocked, err
	}
	for _, e := range ended {
		if !enough() && !owed[e.Name] {
			if err := t.deleteIfSettled(e.Name); err != nil {
				return blocked, err
			}
		}
	}
	switch {
	case enough(), last && usage.ToTrim(quota) == 0:
		return finished, nil
	case last:
		return idle, nil
	default:
		return busy, nil
	}
}

// owedWork names the triggers whose missed ranges or backfills are yet to become
// fires. known is false if there is too much of those to read.
func (t *turn) owedWork() (triggers map[string]bool, known bool, err error) {
	ranges, err := store.Backlog.Scan(t.W, table.Range{Prefix: table.Key{t.tenant.Name}, Limit: owedRows})
	if err != nil {
		return nil, false, err
	}
	chores, err := store.MaintenanceItems.Scan(t.W, table.Range{Prefix: table.Key{t.item.Pool, t.tenant.Name, store.MakeBatchFires}, Limit: owedRows})
	if err != nil {
		return nil, false, err
	}
	keys := make([]table.Key, len(chores))
	for i, item := range chores {
		keys[i] = table.Key{item.Tenant, item.Subject}
	}
	batches, err := store.Batches.GetMany(t.W, keys)
	triggers = map[string]bool{}
	for _, missed := range ranges {
		triggers[missed.Trigger] = true
	}
	for _, b := range batches {
		if b != nil {
			triggers[b.Trigger] = true
		}
	}
	return triggers, len(ranges) < owedRows && len(chores) < owedRows, err
}

// deleteIfSettled spares a trigger with a fire that is unfinished, or can be redriven.
func (t *turn) deleteIfSettled(name string) error {
	own := table.Key{t.tenant.Name, name}
	fires, err := store.FiresByTrigger.Scan(store.SkipDamaged(t.W), table.Range{Prefix: own, Limit: firesPerTrigger + 1})
	if err != nil || len(fires) > firesPerTrigger || slices.ContainsFunc(fires, func(f *store.Fire) bool {
		return !f.State.Finished() || f.State == fire.Failed && f.Expires.After(t.Now)
	}) {
		return err
	}
	trigger, err := store.Triggers.Get(store.SkipDamaged(t.W), own...)
	if trigger == nil {
		return err
	}
	store.PutAudit(t.W, store.AuditEntry{
		Scope: t.tenant.Name, At: t.Now, ID: name, Actor: trimmer.Actor, Action: "trigger.delete", Subject: name, Why: trimmer.Why, Expires: t.Expiry(),
	})
	return t.DeleteIdleTrigger(t.tenant, trigger, trimmer)
}
