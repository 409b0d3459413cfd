package control

import (
	"context"
	"fmt"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxTargetBytes bounds the targets that one commit stores, well inside
// Spanner's limit. A small request can stand for many large ones.
const maxTargetBytes = 32 << 20

func checkTargetBytes(field string, size int) error {
	if size > maxTargetBytes {
		return invalid.Field(field, "the targets come to more than %d MiB: send fewer at once", maxTargetBytes>>20)
	}
	return nil
}

// Apply puts and deletes triggers of one tenant, all or none. A dry run makes
// every check that the real one would.
func (s *Service) Apply(ctx context.Context, by Author, tenant string, req wire.ApplyRequest) (wire.Applied, error) {
	keys, err := applyKeys(tenant, req)
	if err != nil {
		return wire.Applied{}, err
	}
	results := make([]wire.AppliedTrigger, len(keys))
	err = s.editTenant(ctx, by, tenant, func(e *edit) error {
		stored, err := store.Triggers.GetMany(e.W, keys)
		if err != nil {
			return err
		}
		if err := loadBoundedTargets(e.W, stored); err != nil {
			return err
		}
		// Deletes go first, to make room under the quota.
		for i, name := range req.Delete {
			at := len(req.Put) + i
			results[at] = wire.AppliedTrigger{Name: name, Effect: wire.Unchanged}
			if stored[at] != nil {
				results[at].Effect = wire.Deleted
				if err := s.deleteTrigger(e, stored[at]); err != nil {
					return err
				}
			}
		}
		if err := s.applyPuts(e, req.Put, stored, results); err != nil || !req.DryRun {
			return err
		}
		return errDryRun
	})
	return wire.Applied{DryRun: req.DryRun, Triggers: results}, err
}

// loadBoundedTargets keeps a small request from reading a gigabyte.
func loadBoundedTargets(r table.Reader, stored []*store.Trigger) error {
	size := 0
	for _, t := range stored {
		if t != nil {
			size += t.TargetBytes
		}
	}
	if err := checkTargetBytes("put", size); err != nil {
		return err
	}
	return store.LoadTargets(r, stored...)
}

func (s *Service) applyPuts(e *edit, puts []wire.NamedTrigger, stored []*store.Trigger, results []wire.AppliedTrigger) error {
	size := 0
	for i, put := range puts {
		saved, err := s.saveTrigger(e, put.Name, stored[i], put.TriggerSpec)
		if err != nil {
			field := fmt.Sprintf("put[%d]", i)
			return fmt.Errorf("%s: %w", field, invalid.Within(field, err))
		}
		results[i] = wire.AppliedTrigger{Name: put.Name, Effect: saved.effect}
		if saved.effect == wire.Updated {
			results[i].Fields = changedFields(saved.was, saved.is)
		}
		if saved.effect != wire.Unchanged {
			size += saved.row.TargetBytes
		}
		if err := checkTargetBytes("put", size); err != nil {
			return err
		}
	}
	return nil
}

// applyKeys checks the names, and returns the keys of the puts and then the deletes.
func applyKeys(tenant string, req wire.ApplyRequest) ([]table.Key, error) {
	if n := len(req.Put) + len(req.Delete); n > wire.MaxApply {
		return nil, invalid.Field("put", "and delete have %d entries together; the limit is %d", n, wire.MaxApply)
	}
	var keys []table.Key
	names := distinctNames{}
	for i, put := range req.Put {
		if err := names.add(fmt.Sprintf("put[%d].name", i), put.Name); err != nil {
			return nil, err
		}
		keys = append(keys, table.Key{tenant, put.Name})
	}
	for i, name := range req.Delete {
		if err := names.add(fmt.Sprintf("delete[%d]", i), name); err != nil {
			return nil, err
		}
		keys = append(keys, table.Key{tenant, name})
	}
	return keys, nil
}

// distinctNames maps each name in a request to the field that gave it.
type distinctNames map[string]string

func (d distinctNames) add(field, name string) error {
	if first, ok := d[name]; ok {
		return invalid.Field(field, "%q is also given as %s", name, first)
	}
	d[name] = field
	return fire.CheckName(field, name)
}
