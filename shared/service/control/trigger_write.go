package control

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// triggerCost is about the memory that one trigger's rows take on their way to a commit.
const triggerCost = 16 << 10

// planner works out the change to one trigger from a snapshot. It may run more than once.
type planner func(table.Reader, *store.Tenant, outlined) (*triggerPlan, error)

// triggerWrite is a change to some triggers of one tenant, all or none.
type triggerWrite struct {
	by     Author
	tenant string
	names  []string
	dryRun bool
	// plan returns the planner of names[i].
	plan func(i int) planner
	// blame says that an error is about names[i].
	blame func(i int, err error) error
}

func (w triggerWrite) keys() []table.Key {
	keys := make([]table.Key, len(w.names))
	for i, name := range w.names {
		keys[i] = table.Key{w.tenant, name}
	}
	return keys
}

// writeTriggers plans on a snapshot, and commits if neither the triggers nor
// the tenant's grants have changed since.
func (s *Service) writeTriggers(ctx context.Context, w triggerWrite) (plans []*triggerPlan, err error) {
	about := bulkOf(w.tenant)
	switch {
	case w.dryRun:
		about.kind = "dry run"
	case len(w.names) == 1:
		about = subject{"trigger", w.tenant, w.names[0]}
	}
	err = s.optimistically(ctx, about, func() error {
		var tenant *store.Tenant
		if err := s.Store.DB.View(ctx, func(r table.Reader) (err error) {
			if tenant, err = liveTenant(r, w.tenant); err == nil {
				plans, err = s.planAll(r, tenant, w)
			}
			return err
		}); err != nil {
			return err
		}
		return s.tryEditTenant(ctx, w.by, w.tenant, w.dryRun, func(e *edit) error {
			if !reflect.DeepEqual(tenant.Grants, e.tenant.Grants) {
				return errOvertaken
			}
			return e.carryOutAll(w, plans)
		})
	})
	return plans, err
}

func (s *Service) planAll(r table.Reader, tenant *store.Tenant, w triggerWrite) ([]*triggerPlan, error) {
	if err := budget.Charge(r.Context(), len(w.names)*triggerCost); err != nil {
		return nil, err
	}
	rows, err := store.Triggers.GetMany(r, w.keys())
	if err != nil {
		return nil, err
	}
	outlines, err := readOutlines(r, rows)
	if err != nil {
		return nil, err
	}
	plans, size := make([]*triggerPlan, len(rows)), 0
	for i, row := range rows {
		if plans[i], err = w.plan(i)(r, tenant, outlined{row, outlines[i]}); err != nil {
			return nil, w.blame(i, err)
		}
		size += plans[i].bytes()
		if err := checkTargetBytes("put", size); err != nil {
			return nil, err
		}
	}
	if w.dryRun {
		return plans, nil
	}
	if err := budget.Charge(r.Context(), budget.CommitCopies*size); err != nil {
		return nil, err
	}
	return plans, s.sealKeptPayloads(r, plans)
}

func readOutlines(r table.Reader, rows []*store.Trigger) ([]store.TargetPair[*store.Outline], error) {
	size := 0
	for _, t := range rows {
		if t != nil {
			size += t.OutlineBytes
		}
	}
	if err := checkTargetBytes("put", size); err != nil {
		return nil, err
	}
	if err := budget.Charge(r.Context(), budget.ReplyCopies*size); err != nil {
		return nil, err
	}
	return store.ReadTargetPairs(r, store.Outlines, rows...)
}

// sealKeptPayloads finishes the targets that change but keep a large payload.
// Nothing else that a write does has to open one.
func (s *Service) sealKeptPayloads(r table.Reader, plans []*triggerPlan) error {
	var keys []table.Key
	var unsealed []*targetPlan
	for _, p := range plans {
		for i, t := range p.targets {
			if t != nil && t.sealed == nil {
				keys, unsealed = append(keys, store.TargetKey(p.row.Tenant, p.row.Name, i == store.OnFailure)), append(unsealed, t)
			}
		}
	}
	rows, err := store.Targets.GetMany(store.SkipDamaged(r), keys)
	if err != nil {
		return err
	}
	for i, t := range unsealed {
		tenant, row := fmt.Sprint(keys[i][0]), cmp.Or(rows[i], &store.SealedTarget{})
		kept := s.openTarget(tenant, row.Sealed).Payload()
		if kept.Size() == 0 {
			return refuse.As(refuse.Conflicting, "the stored body or data of the trigger %q cannot be read: send it again", keys[i][1])
		}
		whole := t.abridged.MapPayload(func(target.Payload) target.Payload { return kept })
		if t.sealed, err = store.SealTarget(s.Sealer, tenant, whole); err != nil {
			return err
		}
		rows[i] = nil // so that the old and the new are not all held at once
	}
	return nil
}

func (e *edit) carryOutAll(w triggerWrite, plans []*triggerPlan) error {
	rows, err := store.Triggers.GetMany(e.W, w.keys())
	if err != nil {
		return err
	}
	var stored, created []*store.Trigger
	for i, p := range plans {
		switch {
		case !sameVersion(p.before, rows[i]):
			return errOvertaken
		case p.effect == wire.Created:
			created = append(created, p.row)
		case p.effect != wire.Unchanged:
			stored = append(stored, rows[i])
		}
	}
	if err := e.PreloadScheduleVersions(stored, created); err != nil {
		return err
	}
	for i, p := range plans {
		if err := e.carryOut(p, rows[i]); err != nil {
			return w.blame(i, err)
		}
	}
	return nil
}

func sameVersion(a, b *store.Trigger) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Version == b.Version && a.FirstGeneration == b.FirstGeneration
}

// carryOut writes a plan over the row as it is now, whose Active the dispatcher
// changes without a new version.
func (e *edit) carryOut(p *triggerPlan, now *store.Trigger) error {
	if p.effect == wire.Unchanged {
		p.saved = now
		return nil
	}
	e.record(p.entry)
	if p.effect == wire.Deleted {
		return e.DeleteTrigger(e.tenant, now, e.by)
	}
	p.saved = new(*p.row)
	for i, t := range p.targets {
		if t != nil {
			t.outline.Written = e.Now
			store.PutTarget(e.W, p.saved, i == store.OnFailure, t.sealed, *t.outline)
		}
	}
	return e.SaveTrigger(e.tenant, now, p.saved, e.by)
}
