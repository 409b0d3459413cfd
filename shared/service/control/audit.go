package control

import (
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// auditEntry describes a change. before and after may be nil, and must hold no secret.
func auditEntry(action, subject string, before, after any, changed ...string) store.AuditEntry {
	return store.AuditEntry{Action: action, Subject: subject, Before: encode(before), After: encode(after), Changed: changed}
}

// record stores what auditEntry made, under the edit's author and time.
func (e *edit) record(entry store.AuditEntry) {
	entry.Scope, entry.At, entry.ID, entry.Expires = e.scope, e.Now, newID(e.Now), e.Expiry()
	entry.Actor, entry.Why = e.by.Actor, e.by.Why
	store.PutAudit(e.W, entry)
}

// audit records a change, as auditEntry describes it.
func (e *edit) audit(action, subject string, before, after any, changed ...string) {
	e.record(auditEntry(action, subject, before, after, changed...))
}

// auditSave records that a row which holds no secret in its description was
// created, when before is nil, or updated, unless its description is the same.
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

// encode is for package wire's types, whose checked values always have a JSON form.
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
