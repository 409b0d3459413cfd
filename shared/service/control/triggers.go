package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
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
	return viewTenant(ctx, s, ref.Tenant, func(r table.Reader) (none wire.Trigger, err error) {
		t, err := find(r, store.Triggers, "trigger", ref.Tenant, ref.Name)
		if err != nil {
			return none, err
		}
		if err := budget.Charge(ctx, budget.ReplyCopies*bytesRead(t, reader)); err != nil {
			return none, err
		}
		triggers, err := s.describeTriggers(r, reader, t)
		return triggers[0], err
	})
}

// Triggers lists a tenant's triggers by name, as a role may see them.
func (s *Service) Triggers(ctx context.Context, tenant, startsWith string, reader wire.Role, page paging.Page) (wire.List[wire.Trigger], error) {
	return viewTenant(ctx, s, tenant, func(r table.Reader) (wire.List[wire.Trigger], error) {
		rows, next, err := paging.ByName[store.Trigger]{
			Table: store.Triggers, Prefix: table.Key{tenant}, StartsWith: startsWith,
			Bytes: func(t *store.Trigger) int { return bytesRead(t, reader) },
		}.Read(r, page)
		if err != nil {
			return wire.List[wire.Trigger]{}, err
		}
		triggers, err := s.describeTriggers(r, reader, rows...)
		return wire.List[wire.Trigger]{Items: triggers, Next: next}, err
	})
}

// bytesRead is what it takes to show a trigger to a role.
func bytesRead(t *store.Trigger, reader wire.Role) int {
	if reader.Covers(wire.Editor) {
		return len(t.Description) + t.TargetBytes
	}
	return len(t.Description) + t.OutlineBytes
}

// describeTriggers reads whole targets only for a role that may see their payloads.
func (s *Service) describeTriggers(r table.Reader, reader wire.Role, rows ...*store.Trigger) ([]wire.Trigger, error) {
	triggers, now := make([]wire.Trigger, len(rows)), s.Store.Now()
	if !reader.Covers(wire.Editor) {
		outlines, err := store.ReadTargetPairs(r, store.Outlines, rows...)
		for i, t := range rows {
			triggers[i] = describeTrigger(t, outlined{t, outlines[i]}.public(), reader, now)
		}
		return triggers, err
	}
	targets, err := store.ReadTargetPairs(r, store.Targets, rows...)
	for i, t := range rows {
		spec := definition(t, targets[i], func(row *store.SealedTarget) target.Target { return s.openTarget(t.Tenant, row.Sealed) })
		triggers[i] = describeTrigger(t, spec, reader, now)
	}
	return triggers, err
}

// PutTrigger creates or replaces a trigger.
func (s *Service) PutTrigger(ctx context.Context, by Author, ref TriggerRef, spec wire.TriggerSpec) (wire.Trigger, wire.Effect, error) {
	if err := fire.CheckName("name", ref.Name); err != nil {
		return wire.Trigger{}, "", err
	}
	p, err := s.writeTrigger(ctx, by, ref, func(r table.Reader, tenant *store.Tenant, stored outlined) (*triggerPlan, error) {
		if err := cmp.Or(ref.Expect.check(stored.row), s.forgetDamaged(r, &stored, spec)); err != nil {
			return nil, err
		}
		return s.planPut(tenant, stored, wire.NamedTrigger{Name: ref.Name, TriggerSpec: spec})
	})
	if err != nil {
		return wire.Trigger{}, "", err
	}
	return s.describeWritten(p.saved, p.spec), p.effect, nil
}

// forgetDamaged drops the outline of a stored target that cannot be opened, so
// that putting the same one again repairs it. It reads no target that is much
// larger than the one which the request holds.
func (s *Service) forgetDamaged(r table.Reader, stored *outlined, spec wire.TriggerSpec) error {
	for i, sent := range targetsOf(&spec) {
		outline := stored.outlines[i]
		if sent == nil || outline == nil || outline.TargetBytes > 2*sent.Payload().Size()+outline.Bytes() {
			continue
		}
		rows, err := store.Targets.GetMany(store.SkipDamaged(r), []table.Key{store.Outlines.KeyOf(outline)})
		if err != nil {
			return err
		}
		if rows[0] == nil || s.openTarget(outline.Tenant, rows[0].Sealed) == (target.Target{}) {
			stored.outlines[i] = nil
		}
	}
	return nil
}

// PatchTrigger replaces a trigger by what patch makes of it. patch sees the
// definition as it was written, without defaults, and with a digest in place of
// a large payload.
func (s *Service) PatchTrigger(ctx context.Context, by Author, ref TriggerRef, patch Patch[wire.Trigger]) (wire.Trigger, error) {
	p, err := s.writeTrigger(ctx, by, ref, func(_ table.Reader, tenant *store.Tenant, stored outlined) (*triggerPlan, error) {
		if err := ref.checkExisting(stored.row); err != nil {
			return nil, err
		}
		// Credentials go in as markers, so that a patch keeps them by the same rule as a put.
		patched, err := patch(wire.Trigger{TriggerSpec: s.abridged(stored).RedactedFor(wire.Editor)})
		if err != nil {
			return nil, err
		}
		return s.planPut(tenant, stored, wire.NamedTrigger{Name: ref.Name, TriggerSpec: patched.TriggerSpec})
	})
	if err != nil {
		return wire.Trigger{}, err
	}
	return s.describeWritten(p.saved, p.spec), nil
}

// SetPaused pauses or resumes a trigger, even one whose target is no longer allowed.
func (s *Service) SetPaused(ctx context.Context, by Author, ref TriggerRef, paused bool) (wire.Trigger, error) {
	p, err := s.writeTrigger(ctx, by, ref, func(_ table.Reader, _ *store.Tenant, stored outlined) (*triggerPlan, error) {
		if err := ref.checkExisting(stored.row); err != nil {
			return nil, err
		}
		return s.planPause(stored, paused), nil
	})
	if err != nil {
		return wire.Trigger{}, err
	}
	return s.describeWritten(p.saved, p.spec), nil
}

// DeleteTrigger removes a trigger and cancels its waiting fires.
func (s *Service) DeleteTrigger(ctx context.Context, by Author, ref TriggerRef) error {
	_, err := s.writeTrigger(ctx, by, ref, func(_ table.Reader, _ *store.Tenant, stored outlined) (*triggerPlan, error) {
		if err := ref.checkExisting(stored.row); err != nil {
			return nil, err
		}
		return planDelete(stored), nil
	})
	return err
}

func (s *Service) writeTrigger(ctx context.Context, by Author, ref TriggerRef, plan planner) (*triggerPlan, error) {
	plans, err := s.writeTriggers(ctx, triggerWrite{
		by: by, tenant: ref.Tenant, names: []string{ref.Name},
		plan:  func(int) planner { return plan },
		blame: func(_ int, err error) error { return err },
	})
	if err != nil {
		return nil, err
	}
	return plans[0], nil
}

func (ref TriggerRef) checkExisting(t *store.Trigger) error {
	if t == nil {
		return refuse.NotFound("trigger", ref.Name)
	}
	return ref.Expect.check(t)
}

// editTrigger runs apply in a transaction, if the trigger exists as expected.
func (s *Service) editTrigger(ctx context.Context, by Author, ref TriggerRef, apply func(*edit, *store.Trigger) error) error {
	return s.editTenant(ctx, by, ref.Tenant, ref.edit(apply))
}

// edit gives apply the trigger, if that exists as expected.
func (ref TriggerRef) edit(apply func(*edit, *store.Trigger) error) func(*edit) error {
	return func(e *edit) error {
		t, err := store.Triggers.Get(e.W, ref.Tenant, ref.Name)
		if err := cmp.Or(err, ref.checkExisting(t)); err != nil {
			return err
		}
		return apply(e, t)
	}
}
