package control

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// TriggerRef names a trigger, and may say what state a write expects it in.
type TriggerRef struct {
	Tenant, Name string
	Expect       Expectation
}

// Expectation guards a write against another's. The zero value expects nothing.
type Expectation struct {
	Present, Absent bool
	// Versions, unless nil, must hold the trigger's.
	Versions []int64
}

func (x Expectation) check(t *store.Trigger) error {
	switch {
	case t == nil && x.Present:
		return refuse.As(refuse.Stale, "the trigger does not exist")
	case t != nil && x.Absent:
		return refuse.As(refuse.Stale, "the trigger exists already")
	case t != nil && x.Versions != nil && !slices.Contains(x.Versions, t.Version):
		return refuse.As(refuse.Stale, "the trigger has changed since it was read: its version is now %d", t.Version)
	}
	return nil
}

// Trigger returns a trigger as a role may see it.
func (s *Service) Trigger(ctx context.Context, ref TriggerRef, reader wire.Role) (wire.Trigger, error) {
	return viewTenant(ctx, s, ref.Tenant, func(r table.Reader) (wire.Trigger, error) {
		t, err := find(r, store.Triggers, "trigger", ref.Tenant, ref.Name)
		if err := cmp.Or(err, store.LoadTargets(r, t)); err != nil {
			return wire.Trigger{}, err
		}
		return describeTrigger(t, s.definition(t), reader, s.Books.Now()), nil
	})
}

// Triggers lists a tenant's triggers by name, as a role may see them.
func (s *Service) Triggers(ctx context.Context, tenant, startsWith string, reader wire.Role, page Page) (wire.List[wire.Trigger], error) {
	return viewTenant(ctx, s, tenant, func(r table.Reader) (wire.List[wire.Trigger], error) {
		rows, next, err := listing[store.Trigger]{
			table: store.Triggers, prefix: table.Key{tenant}, startsWith: startsWith,
			name: func(t *store.Trigger) string { return t.Name }, size: func(t *store.Trigger) int { return t.TargetBytes },
		}.read(r, page)
		err = cmp.Or(err, store.LoadTargets(r, rows...))
		now := s.Books.Now()
		return listOf(rows, next, func(t *store.Trigger) wire.Trigger { return describeTrigger(t, s.definition(t), reader, now) }), err
	})
}

// PutTrigger creates or replaces a trigger.
func (s *Service) PutTrigger(ctx context.Context, by Author, ref TriggerRef, spec wire.TriggerSpec) (wire.Trigger, wire.Effect, error) {
	if err := fire.CheckName("name", ref.Name); err != nil {
		return wire.Trigger{}, "", err
	}
	var saved savedTrigger
	err := s.editTenant(ctx, by, ref.Tenant, func(e *edit) error {
		before, err := store.Triggers.Get(e.W, ref.Tenant, ref.Name)
		if err != nil {
			return err
		}
		if err := cmp.Or(ref.Expect.check(before), store.LoadTargets(e.W, before)); err != nil {
			return err
		}
		saved, err = s.saveTrigger(e, ref.Name, before, spec)
		return err
	})
	if err != nil {
		return wire.Trigger{}, "", err
	}
	return describeTrigger(saved.row, saved.is, wire.Editor, s.Books.Now()), saved.effect, nil
}

// PatchTrigger replaces a trigger by what patch makes of it. patch sees the
// definition as it was written, with its secrets and without defaults.
func (s *Service) PatchTrigger(ctx context.Context, by Author, ref TriggerRef, patch Patch[wire.Trigger]) (trigger wire.Trigger, err error) {
	err = s.editTrigger(ctx, by, ref, func(e *edit, before *store.Trigger) error {
		patched, err := patch(wire.Trigger{TriggerSpec: s.definition(before)})
		if err != nil {
			return err
		}
		saved, err := s.saveTrigger(e, ref.Name, before, patched.TriggerSpec)
		if err != nil {
			return err
		}
		trigger = describeTrigger(saved.row, saved.is, wire.Editor, e.Now)
		return nil
	})
	return trigger, err
}

// SetPaused pauses or resumes a trigger, even one whose target is no longer allowed.
func (s *Service) SetPaused(ctx context.Context, by Author, ref TriggerRef, paused bool) (trigger wire.Trigger, err error) {
	type state struct {
		Paused bool `json:"paused"`
	}
	action := "trigger.resume"
	if paused {
		action = "trigger.pause"
	}
	err = s.editTrigger(ctx, by, ref, func(e *edit, before *store.Trigger) error {
		t := *before
		if t.Paused = paused; paused != before.Paused {
			if err := e.storeTrigger(before, &t); err != nil {
				return err
			}
			e.audit(action, t.Name, state{!paused}, state{paused})
		}
		trigger = describeTrigger(&t, s.definition(&t), wire.Editor, e.Now)
		return nil
	})
	return trigger, err
}

// DeleteTrigger removes a trigger and cancels its waiting fires.
func (s *Service) DeleteTrigger(ctx context.Context, by Author, ref TriggerRef) error {
	return s.editTrigger(ctx, by, ref, s.deleteTrigger)
}

func (s *Service) deleteTrigger(e *edit, t *store.Trigger) error {
	e.audit("trigger.delete", t.Name, shown(s.definition(t), auditReader), nil)
	return e.DeleteTrigger(e.tenant, t, e.by)
}

// editTrigger runs apply in a transaction, if the trigger exists as expected.
func (s *Service) editTrigger(ctx context.Context, by Author, ref TriggerRef, apply func(*edit, *store.Trigger) error) error {
	return s.editTenant(ctx, by, ref.Tenant, func(e *edit) error {
		t, err := find(e.W, store.Triggers, "trigger", ref.Tenant, ref.Name)
		if err != nil {
			return err
		}
		if err := cmp.Or(ref.Expect.check(t), store.LoadTargets(e.W, t)); err != nil {
			return err
		}
		return apply(e, t)
	})
}

// savedTrigger is a trigger after a write. was and is hold secrets.
type savedTrigger struct {
	row     *store.Trigger
	was, is wire.TriggerSpec
	effect  wire.Effect
}

func (s *Service) saveTrigger(e *edit, name string, before *store.Trigger, spec wire.TriggerSpec) (saved savedTrigger, err error) {
	if before != nil {
		saved.was = s.definition(before)
	}
	if saved.is, err = resolve(spec, saved.was); err != nil {
		return saved, err
	}
	if saved.row, err = s.checkedTrigger(e.tenant, name, saved.is); err != nil {
		return saved, err
	}
	switch {
	case before == nil:
		saved.effect = wire.Created
		e.audit("trigger.create", name, nil, shown(saved.is, auditReader))
	case encode(spelledOut(saved.was)) == encode(spelledOut(saved.is)):
		saved.row, saved.effect = before, wire.Unchanged
		return saved, nil
	default:
		saved.effect = wire.Updated
		e.audit("trigger.update", name, shown(saved.was, auditReader), shown(saved.is, auditReader))
	}
	return saved, e.storeTrigger(before, saved.row)
}

func (e *edit) storeTrigger(before, t *store.Trigger) error {
	err := e.SaveTrigger(e.tenant, before, t, e.by)
	if !errors.Is(err, lifecycle.ErrTriggerQuota) {
		return err
	}
	usage, err := e.Usage(t.Tenant)
	if err != nil {
		return err
	}
	return refuse.OverQuota(refuse.Conflicting, "active triggers", "triggers", int64(usage.Triggers)+1, int64(e.tenant.MaxTriggers))
}
