package control

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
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
	spec := t.Spec()
	spec.Target = targets[0]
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
	spec = spec.MapTargets(func(to target.Target) target.Target {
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

// shown is a definition as a role may see it.
func shown(spec wire.TriggerSpec, reader wire.Role) wire.TriggerSpec {
	return spec.WithAllDefaults().RedactedFor(reader)
}

// auditReader is the role whose view of a target goes into audit entries, which
// every role can read.
const auditReader = wire.Viewer

func describeTrigger(t *store.Trigger, spec wire.TriggerSpec, reader wire.Role, now time.Time) wire.Trigger {
	return wire.Trigger{
		Tenant: t.Tenant, Name: t.Name, TriggerSpec: shown(spec, reader), InWords: t.Schedule.Words(t.Created), Next: upcoming(t, now),
		Active: t.Active, Version: t.Version, Created: t.Created, Updated: t.Updated,
	}
}
