package control

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// definition returns a stored trigger as it was written, with what open makes
// of the rows that hold its targets.
func definition[R any](t *store.Trigger, rows store.TargetPair[*R], open func(*R) target.Target) wire.TriggerSpec {
	var targets store.TargetPair[target.Target]
	for i, row := range rows {
		if row != nil {
			targets[i] = open(row)
		}
	}
	spec := wire.TriggerSpec{
		Description: t.Description, Spec: t.Schedule, Target: targets[0],
		Work: t.Work, Overlap: t.Overlap, CatchUp: t.CatchUp, Paused: new(t.Paused),
	}
	if t.HasOnFailure {
		spec.OnFailure = &targets[store.OnFailure]
	}
	return spec
}

// outlined is a stored trigger, with the outlines of its targets. Its row is
// nil if there is no such trigger.
type outlined struct {
	row      *store.Trigger
	outlines store.TargetPair[*store.Outline]
}

// public is the definition as a viewer may see it. It opens no secret.
func (o outlined) public() wire.TriggerSpec {
	return definition(o.row, o.outlines, func(outline *store.Outline) target.Target {
		t, err := outline.Target()
		logUnreadable(o.row.Tenant, err)
		return t
	})
}

// abridged is the definition with its secrets, and digests for large payloads.
func (s *Service) abridged(o outlined) wire.TriggerSpec {
	if o.row == nil {
		return wire.TriggerSpec{}
	}
	return definition(o.row, o.outlines, func(outline *store.Outline) target.Target { return s.openTarget(o.row.Tenant, outline.Abridged) })
}

// describeWritten answers a write. A large payload that the request did not
// send is not read, and so is redacted.
func (s *Service) describeWritten(t *store.Trigger, spec wire.TriggerSpec) wire.Trigger {
	spec = mapTargets(spec, func(to target.Target) target.Target {
		if !store.IsAbridged(s.Sealer, t.Tenant, to) {
			return to
		}
		return to.MapPayload(func(target.Payload) target.Payload { return target.Payload{Text: wire.Redacted} })
	})
	return describeTrigger(t, spec, wire.Editor, s.Store.Now())
}

// openTarget shows a damaged target as empty, so that its trigger can still be
// listed, paused, replaced and deleted.
func (s *Service) openTarget(tenant string, sealed []byte) target.Target {
	t, err := store.OpenTarget(s.Sealer, tenant, sealed)
	logUnreadable(tenant, err)
	return t
}

func logUnreadable(tenant string, err error) {
	if err != nil {
		slog.Error("unreadable target", "tenant", tenant, "error", err)
	}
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

// maxZoneBytes keeps a zone's name from being padded with spaces.
const maxZoneBytes = 100

// checkedTrigger makes the row of a resolved definition, apart from its targets.
func checkedTrigger(tenant, name string, spec wire.TriggerSpec) (*store.Trigger, error) {
	if len(spec.TimeZone) > maxZoneBytes {
		return nil, invalid.Field("time_zone", "is %d bytes long; the limit is %d", len(spec.TimeZone), maxZoneBytes)
	}
	t := &store.Trigger{
		Tenant: tenant, Name: name, Description: spec.Description,
		Schedule: spec.Spec, CatchUp: spec.CatchUp, Overlap: spec.Overlap, Work: spec.Work, Paused: *spec.Paused,
	}
	_, err := t.Instants()
	return t, cmp.Or(err, spec.Work.Validate(), invalid.Within("catch_up", spec.CatchUp.Validate()))
}

func (s *Service) sealChecked(tenant *store.Tenant, t target.Target, limit int) ([]byte, error) {
	if err := s.Policy.Check(t, tenant.Grants); err != nil {
		return nil, err
	}
	sealed, err := store.SealTarget(s.Sealer, tenant.Name, t)
	return sealed, cmp.Or(err, checkSealedSize(len(sealed), limit))
}

func checkSealedSize(size, limit int) error {
	if size > limit {
		return invalid.Field("", "is %d KiB as JSON, and the limit is %d KiB: send a reference to the data instead", size>>10, limit>>10)
	}
	return nil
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
		Tenant: t.Tenant, Name: t.Name, TriggerSpec: shown(spec, reader), InWords: t.Schedule.Words(t.Created), Next: upcoming(t, now),
		Active: t.Active, Version: t.Version, Created: t.Created, Updated: t.Updated,
	}
}

// changedFields compares two abridged definitions, secrets included, and shows none.
func changedFields(before, after wire.TriggerSpec) []wire.FieldChange {
	was, is := leaves(spelledOut(before)), leaves(spelledOut(after))
	fields := differing(was, is)
	if len(fields) == 0 {
		return nil
	}
	wasShown, isShown := leaves(shown(before, auditReader)), leaves(shown(after, auditReader))
	visible := func(field string, all, shown map[string]json.RawMessage) json.RawMessage {
		if all[field] != nil && shown[field] == nil {
			return json.RawMessage(encode(wire.Redacted))
		}
		return shown[field]
	}
	changes := make([]wire.FieldChange, len(fields))
	for i, field := range fields {
		changes[i] = wire.FieldChange{Field: field, Before: visible(field, was, wasShown), After: visible(field, is, isShown)}
	}
	return changes
}
