package control

import (
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// triggerPlan is a change to one trigger that has been checked, sealed and
// described, so that its transaction has only rows to write.
type triggerPlan struct {
	// before is the row that the plan was made from, and nil if there was none.
	before *store.Trigger
	effect wire.Effect
	fields []wire.FieldChange
	entry  store.AuditEntry

	// row is what to store, and spec its definition, with a digest in place of
	// a large payload that is kept. A delete has neither.
	row  *store.Trigger
	spec wire.TriggerSpec
	// targets holds those that change.
	targets store.TargetPair[*targetPlan]

	// saved is the row once the plan is carried out.
	saved *store.Trigger
}

// targetPlan is a target to store.
type targetPlan struct {
	outline *store.Outline
	// sealed is nil until the stored payload is read, if the target keeps that.
	sealed   []byte
	abridged target.Target
}

// bytes is about what the plan adds to a commit.
func (p *triggerPlan) bytes() int {
	size := p.entry.Bytes()
	for _, t := range p.targets {
		if t != nil {
			size += t.outline.TargetBytes + t.outline.Bytes()
		}
	}
	return size
}

var targetFields = store.TargetPair[string]{"target", "on_failure"}

func targetsOf(spec *wire.TriggerSpec) store.TargetPair[*target.Target] {
	return store.TargetPair[*target.Target]{&spec.Target, spec.OnFailure}
}

// planPut reads nothing but the outlines that it is given.
func (s *Service) planPut(tenant *store.Tenant, stored outlined, put wire.NamedTrigger) (*triggerPlan, error) {
	was := s.abridged(stored)
	spec, problems := put.Restore(was)
	spec.At, spec.StartAt, spec.EndAt = spec.At.UTC(), spec.StartAt.UTC(), spec.EndAt.UTC()
	for problem := range spec.Problems {
		problems = append(problems, problem)
	}
	if len(problems) > 0 {
		return nil, problems[0]
	}
	if err := put.CheckNewSchedule(was.Spec, s.Store.Now()); err != nil {
		return nil, err
	}
	p := &triggerPlan{before: stored.row, row: store.NewTrigger(tenant.Name, put.Name, spec), spec: spec}
	is := spec.MapTargets(func(t target.Target) target.Target { return t })
	var outlines store.TargetPair[*store.Outline]
	for i, t := range targetsOf(&is) {
		if t == nil {
			continue
		}
		planned, err := s.planTarget(tenant, *t, targetsOf(&was)[i], stored.outlines[i])
		if err != nil {
			return nil, invalid.Within(targetFields[i], err)
		}
		*t, outlines[i] = planned.abridged, planned.outline
		if planned.outline != stored.outlines[i] {
			p.targets[i] = planned
		}
	}
	p.row.RecordTargets(outlines)
	p.describePut(was, is)
	return p, nil
}

// describePut works out the effect and the audit entry from two abridged definitions.
func (p *triggerPlan) describePut(was, is wire.TriggerSpec) {
	if p.before == nil {
		p.effect, p.entry = wire.Created, auditEntry("trigger.create", p.row.Name, nil, shown(is, auditReader))
		return
	}
	if p.fields = wire.DiffTriggers(was, is); len(p.fields) == 0 {
		p.effect, p.targets = wire.Unchanged, store.TargetPair[*targetPlan]{}
		return
	}
	p.effect, p.entry = wire.Updated, auditEntry("trigger.update", p.row.Name, shown(was, auditReader), shown(is, auditReader))
	p.entry.Changed = fieldNames(p.fields)
}

// planTarget checks a resolved target. was and stored are the abridged target
// that it replaces and its outline, or nil. If nothing differs, the plan holds stored.
func (s *Service) planTarget(tenant *store.Tenant, t target.Target, was *target.Target, stored *store.Outline) (p *targetPlan, err error) {
	if err := s.Policy.Check(t, tenant.Grants); err != nil {
		return nil, err
	}
	p = &targetPlan{outline: stored, abridged: store.Abridge(s.Sealer, tenant.Name, t)}
	if stored != nil && encode(was) == encode(p.abridged) {
		return p, nil
	}
	if p.outline, err = store.NewOutline(s.Sealer, tenant.Name, p.abridged, 0); err != nil {
		return nil, err
	}
	if stored != nil && store.IsAbridged(s.Sealer, tenant.Name, t) {
		p.outline.TargetBytes = stored.TargetBytes + len(p.outline.Abridged) - len(stored.Abridged)
	} else {
		if p.sealed, err = store.SealTarget(s.Sealer, tenant.Name, t); err != nil {
			return nil, err
		}
		p.outline.TargetBytes = len(p.sealed)
	}
	return p, checkSealedSize(p.outline.TargetBytes, store.MaxTriggerTarget)
}

func (s *Service) planPause(stored outlined, paused bool) *triggerPlan {
	type state struct {
		Paused bool `json:"paused"`
	}
	p := &triggerPlan{before: stored.row, effect: wire.Unchanged, row: new(*stored.row), spec: s.abridged(stored)}
	p.row.Paused, p.spec.Paused = paused, &paused
	if paused != stored.row.Paused {
		action := "trigger.resume"
		if paused {
			action = "trigger.pause"
		}
		p.effect, p.entry = wire.Updated, auditEntry(action, p.row.Name, state{!paused}, state{paused})
	}
	return p
}

func planDelete(stored outlined) *triggerPlan {
	if stored.row == nil {
		return &triggerPlan{effect: wire.Unchanged}
	}
	return &triggerPlan{
		before: stored.row, effect: wire.Deleted,
		entry: auditEntry("trigger.delete", stored.row.Name, shown(stored.public(), auditReader), nil),
	}
}
