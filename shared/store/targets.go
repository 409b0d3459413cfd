package store

import (
	"fmt"

	"github.com/goccy/go-json"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/seal"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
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

// LoadTargets fills in the targets of those triggers that are not nil.
func LoadTargets(r table.Reader, triggers ...*Trigger) error {
	var keys []table.Key
	var fields []*[]byte
	for _, t := range triggers {
		if t == nil {
			continue
		}
		keys, fields = append(keys, TargetKey(t.Tenant, t.Name, false)), append(fields, &t.Target)
		if t.Notifies {
			keys, fields = append(keys, TargetKey(t.Tenant, t.Name, true)), append(fields, &t.OnFailure)
		}
	}
	rows, err := Readable(Targets.GetMany(r, keys))
	for i, row := range rows {
		if row != nil {
			*fields[i] = row.Sealed
		}
	}
	return err
}

// SaveTargets stores a trigger's targets, if they are loaded, and notes them in
// its row, which the caller must then store.
func SaveTargets(w table.Writer, t *Trigger) {
	if t.Target == nil {
		return
	}
	t.Notifies, t.TargetBytes = t.OnFailure != nil, len(t.Target)+len(t.OnFailure)
	Targets.Put(w, &SealedTarget{Tenant: t.Tenant, Trigger: t.Name, Sealed: t.Target})
	if t.Notifies {
		Targets.Put(w, &SealedTarget{Tenant: t.Tenant, Trigger: t.Name, Origin: targetOrigin(true), Sealed: t.OnFailure})
	}
}

// SealTarget encrypts a target, headers and body included, for one tenant.
func SealTarget(s *seal.Sealer, tenant string, t target.Target) ([]byte, error) {
	plain, err := json.MarshalWithOption(t, json.DisableHTMLEscape())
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
