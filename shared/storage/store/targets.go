package store

import (
	"encoding/json"
	"fmt"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// The most bytes of a sealed target. Rounds, sweeps and chores handle hundreds
// of rows of many tenants at once, so a job's, which lies in its row, must be
// small. A trigger's lies apart, where only a claim and the API read it.
const (
	MaxJobTarget     = 64 << 10
	MaxTriggerTarget = 2<<20 + MaxJobTarget
)

// SealedTarget is one of a trigger's targets.
type SealedTarget struct {
	Tenant  string
	Trigger string
	// Origin is fire.FromFailure for the on_failure target, and otherwise empty.
	Origin string

	Sealed []byte
}

// Targets is keyed by tenant, trigger and origin.
var Targets = table.Define[SealedTarget]("Targets", 3)

// TargetKey is the key of a trigger's target, or of its on_failure target.
func TargetKey(tenant, trigger string, onFailure bool) table.Key {
	return table.Key{tenant, trigger, targetOrigin(onFailure)}
}

func targetOrigin(onFailure bool) string {
	if onFailure {
		return string(fire.FromFailure)
	}
	return ""
}

// TargetPair holds something of a trigger's target, and then of its on_failure target.
type TargetPair[T any] [2]T

// OnFailure is the place of the on_failure target in a Pair.
const OnFailure = 1

// ReadTargetPairs reads Targets or Outlines for some triggers, in one round trip. It
// gives nil for a nil trigger, and for a row that is absent or damaged.
func ReadTargetPairs[R any](r table.Reader, t *table.Table[R], triggers ...*Trigger) ([]TargetPair[*R], error) {
	var keys []table.Key
	var places []**R
	pairs := make([]TargetPair[*R], len(triggers))
	for i, trigger := range triggers {
		if trigger == nil {
			continue
		}
		keys, places = append(keys, TargetKey(trigger.Tenant, trigger.Name, false)), append(places, &pairs[i][0])
		if trigger.HasOnFailure {
			keys, places = append(keys, TargetKey(trigger.Tenant, trigger.Name, true)), append(places, &pairs[i][OnFailure])
		}
	}
	rows, err := t.GetMany(SkipDamaged(r), keys)
	for i, row := range rows {
		*places[i] = row
	}
	return pairs, err
}

// PutTarget stores one of a trigger's targets, with its outline.
func PutTarget(w table.Writer, t *Trigger, onFailure bool, sealed []byte, outline Outline) {
	outline.Tenant, outline.Trigger, outline.Origin = t.Tenant, t.Name, targetOrigin(onFailure)
	Targets.Put(w, &SealedTarget{Tenant: t.Tenant, Trigger: t.Name, Origin: outline.Origin, Sealed: sealed})
	Outlines.Put(w, &outline)
}

// DeleteTarget is the inverse of PutTarget.
func DeleteTarget(w table.Writer, t *Trigger, onFailure bool) {
	key := TargetKey(t.Tenant, t.Name, onFailure)
	Targets.Delete(w, key...)
	Outlines.Delete(w, key...)
}

// RecordTargets records in a trigger's row which targets it has, and their sizes.
func (t *Trigger) RecordTargets(outlines TargetPair[*Outline]) {
	t.HasOnFailure, t.TargetBytes, t.OutlineBytes = outlines[OnFailure] != nil, 0, 0
	for _, o := range outlines {
		if o != nil {
			t.TargetBytes, t.OutlineBytes = t.TargetBytes+o.TargetBytes, t.OutlineBytes+o.Bytes()
		}
	}
}

// SealTarget encrypts a target, headers and body included, for one tenant.
func SealTarget(s *seal.Sealer, tenant string, t target.Target) ([]byte, error) {
	plain, err := wire.Encode(t)
	if err != nil {
		return nil, fmt.Errorf("encode target: %w", err)
	}
	return s.Seal(plain, "target/"+tenant), nil
}

// OpenTarget is the inverse of SealTarget.
func OpenTarget(s *seal.Sealer, tenant string, sealed []byte) (t target.Target, err error) {
	plain, err := s.Open(sealed, "target/"+tenant)
	if err != nil {
		return t, fmt.Errorf("open target: %w", err)
	}
	err = json.Unmarshal(plain, &t)
	return t, err
}
