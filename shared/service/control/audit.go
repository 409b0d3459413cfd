package control

import (
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// auditEntry describes a change. before and after may be nil, and must hold no secret.
func auditEntry(action, subject string, before, after any, changed ...string) store.AuditEntry {
	return store.AuditEntry{Action: action, Subject: subject, Before: encode(before), After: encode(after), Changed: changed}
}

// record stores an entry that auditEntry made, with the edit's author and time.
func (e *edit) record(entry store.AuditEntry) {
	entry.Scope, entry.At, entry.ID, entry.Expires = e.auditLog, e.Now, newID(e.Now), e.Expiry()
	entry.Actor, entry.Why = e.by.Actor, e.by.Why
	store.PutAudit(e.W, entry)
}

// audit records a change, as auditEntry describes it.
func (e *edit) audit(action, subject string, before, after any, changed ...string) {
	e.record(auditEntry(action, subject, before, after, changed...))
}

// auditSave records that a pool or a tenant was created (before is nil) or
// updated, and returns which. If describe gives the same for both rows, it records nothing.
func auditSave[R, T any](e *edit, thing, name string, before, after *R, describe func(*R) T) wire.Effect {
	if before == nil {
		e.audit(thing+".create", name, nil, describe(after))
		return wire.Created
	}
	was, is := describe(before), describe(after)
	changed := fieldNames(wire.Diff(was, is))
	if len(changed) == 0 {
		return wire.Unchanged
	}
	e.audit(thing+".update", name, was, is, changed...)
	return wire.Updated
}

// encode returns the JSON of one of package wire's values, which cannot fail
// once the value has been checked. It returns "" for nil.
func encode(v any) string {
	if v == nil {
		return ""
	}
	text, _ := wire.Encode(v)
	return string(text)
}

func fieldNames(changes []wire.FieldChange) (names []string) {
	for _, change := range changes {
		names = append(names, change.Field)
	}
	return names
}

// forAudit returns a trigger as an audit entry shows it. Every role can read those.
func forAudit(spec wire.TriggerSpec) wire.TriggerSpec {
	return spec.WithAllDefaults().RedactedFor(wire.Viewer)
}
