package control

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// definition returns a stored trigger as it was written, secrets included.
func (s *Service) definition(t *store.Trigger) wire.TriggerSpec {
	spec := wire.TriggerSpec{
		Description: t.Description, Spec: t.Schedule, Target: s.openTarget(t.Tenant, t.Target),
		Work: t.Work, Overlap: t.Overlap, CatchUp: t.CatchUp, Paused: new(t.Paused),
	}
	if len(t.OnFailure) > 0 {
		spec.OnFailure = new(s.openTarget(t.Tenant, t.OnFailure))
	}
	return spec
}

// openTarget shows a damaged target as empty, so that its trigger can still be
// listed, paused, replaced and deleted.
func (s *Service) openTarget(tenant string, sealed []byte) target.Target {
	t, err := store.OpenTarget(s.Sealer, tenant, sealed)
	if err != nil {
		slog.Error("unreadable target", "tenant", tenant, "error", err)
	}
	return t
}

// resolve fills in what spec leaves to the stored definition.
func resolve(spec, stored wire.TriggerSpec) (wire.TriggerSpec, error) {
	spec.Paused = cmp.Or(spec.Paused, stored.Paused, new(false))
	spec.At, spec.StartAt, spec.EndAt = spec.At.UTC(), spec.StartAt.UTC(), spec.EndAt.UTC()
	var err error
	if spec.Target, err = spec.Target.Restore(stored.Target); err != nil || spec.OnFailure == nil {
		return spec, invalid.Within("target", err)
	}
	onFailure, err := spec.OnFailure.Restore(*cmp.Or(stored.OnFailure, &target.Target{}))
	spec.OnFailure = &onFailure
	return spec, invalid.Within("on_failure", err)
}

// checkedTrigger makes the row of a resolved definition.
func (s *Service) checkedTrigger(tenant *store.Tenant, name string, spec wire.TriggerSpec) (*store.Trigger, error) {
	t := &store.Trigger{
		Tenant: tenant.Name, Name: name, Description: spec.Description,
		Schedule: spec.Spec, CatchUp: spec.CatchUp, Overlap: spec.Overlap, Work: spec.Work, Paused: *spec.Paused,
	}
	_, err := t.Instants()
	if err := cmp.Or(err, spec.Work.Validate(), invalid.Within("catch_up", spec.CatchUp.Validate())); err != nil {
		return nil, err
	}
	if t.Target, err = s.sealChecked(tenant, spec.Target, store.MaxTriggerTarget); err != nil || spec.OnFailure == nil {
		return t, invalid.Within("target", err)
	}
	t.OnFailure, err = s.sealChecked(tenant, *spec.OnFailure, store.MaxTriggerTarget)
	return t, invalid.Within("on_failure", err)
}

func (s *Service) sealChecked(tenant *store.Tenant, t target.Target, limit int) ([]byte, error) {
	if err := s.Policy.Check(t, tenant.Grants); err != nil {
		return nil, err
	}
	sealed, err := store.SealTarget(s.Sealer, tenant.Name, t)
	if len(sealed) > limit {
		return nil, invalid.Field("", "is %d KiB as JSON, and the limit is %d KiB: send a reference to the data instead", len(sealed)>>10, limit>>10)
	}
	return sealed, err
}

// spelledOut fills in every default, so that definitions can be shown and compared.
func spelledOut(spec wire.TriggerSpec) wire.TriggerSpec {
	spec.Jitter = cmp.Or(spec.Jitter, new(span.Duration(schedule.DefaultJitter)))
	spec.Work = spec.WithDefaults()
	spec.Overlap = cmp.Or(spec.Overlap, fire.OverlapAllow)
	spec.CatchUp.Policy = cmp.Or(spec.CatchUp.Policy, schedule.PolicyAll)
	spec.CatchUp.Window = cmp.Or(spec.CatchUp.Window, span.Duration(schedule.DefaultWindow))
	return mapTargets(spec, func(t target.Target) target.Target {
		if t.HTTP != nil && t.HTTP.Method == "" {
			t.HTTP = new(*t.HTTP)
			t.HTTP.Method = http.MethodPost
		}
		return t
	})
}

// shown is a definition as a role may see it.
func shown(spec wire.TriggerSpec, reader wire.Role) wire.TriggerSpec {
	return mapTargets(spelledOut(spec), func(t target.Target) target.Target { return redact(t, reader) })
}

// auditReader is the role whose view of a target goes into audit entries, which
// every role can read.
const auditReader = wire.Viewer

// redact returns t as a role may see it.
func redact(t target.Target, reader wire.Role) target.Target {
	if reader.Covers(wire.Editor) {
		return t.WithoutCredentials()
	}
	return t.WithoutSecrets()
}

func mapTargets(spec wire.TriggerSpec, change func(target.Target) target.Target) wire.TriggerSpec {
	spec.Target = change(spec.Target)
	if spec.OnFailure != nil {
		spec.OnFailure = new(change(*spec.OnFailure))
	}
	return spec
}

func describeTrigger(t *store.Trigger, spec wire.TriggerSpec, reader wire.Role, now time.Time) wire.Trigger {
	return wire.Trigger{
		Tenant: t.Tenant, Name: t.Name, TriggerSpec: shown(spec, reader), Next: upcoming(t, now),
		Active: t.Active, Version: t.Version, Created: t.Created, Updated: t.Updated,
	}
}

// changedFields compares two definitions, secrets included, and shows none.
func changedFields(before, after wire.TriggerSpec) []wire.FieldChange {
	was, is := leaves(spelledOut(before)), leaves(spelledOut(after))
	wasShown, isShown := leaves(shown(before, auditReader)), leaves(shown(after, auditReader))
	visible := func(field string, all, shown map[string]json.RawMessage) json.RawMessage {
		if all[field] != nil && shown[field] == nil {
			return json.RawMessage(encode(wire.Redacted))
		}
		return shown[field]
	}
	fields := maps.Clone(was)
	maps.Copy(fields, is)
	var changes []wire.FieldChange
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !bytes.Equal(was[field], is[field]) {
			changes = append(changes, wire.FieldChange{Field: field, Before: visible(field, was, wasShown), After: visible(field, is, isShown)})
		}
	}
	return changes
}

// leaves maps the dotted path of each of a definition's values to its JSON.
func leaves(spec wire.TriggerSpec) map[string]json.RawMessage {
	found := map[string]json.RawMessage{}
	var walk func(prefix string, text json.RawMessage)
	walk = func(prefix string, text json.RawMessage) {
		var object map[string]json.RawMessage
		if json.Unmarshal(text, &object) != nil {
			found[prefix[:len(prefix)-1]] = text
		}
		for name, value := range object {
			walk(prefix+name+".", value)
		}
	}
	walk("", json.RawMessage(encode(spec)))
	return found
}
