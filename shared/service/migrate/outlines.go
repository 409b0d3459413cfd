package migrate

import (
	"log/slog"
	"reflect"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// outlineTargets takes few triggers to a commit, since their outlines can be large.
var outlineTargets = eachPage("outline the targets of triggers", store.Triggers, 50, func(tx *transaction, triggers []*store.Trigger) error {
	const readBytes = 16 << 20
	for len(triggers) > 0 {
		n, size := 1, triggers[0].TargetBytes
		for ; n < len(triggers) && size+triggers[n].TargetBytes <= readBytes; n++ {
			size += triggers[n].TargetBytes
		}
		if err := outline(tx, triggers[:n]); err != nil {
			return err
		}
		triggers = triggers[n:]
	}
	return nil
})

func outline(tx *transaction, triggers []*store.Trigger) error {
	targets, err := store.ReadTargetPairs(tx, store.Targets, triggers...)
	if err != nil {
		return err
	}
	outlines, err := store.ReadTargetPairs(tx, store.Outlines, triggers...)
	if err != nil {
		return err
	}
	for i, t := range triggers {
		noted := *t
		for j, row := range targets[i] {
			if outlines[i][j], err = outlineOf(tx, row, outlines[i][j]); err != nil {
				return err
			}
		}
		if noted.RecordTargets(outlines[i]); noted.OutlineBytes != t.OutlineBytes {
			t.OutlineBytes = noted.OutlineBytes
			store.Triggers.Replace(tx, t)
		}
	}
	return nil
}

// outlineOf stores a target's outline, unless the one that it has still fits.
// A damaged target gets none, and is shown as empty.
func outlineOf(tx *transaction, row *store.SealedTarget, has *store.Outline) (*store.Outline, error) {
	if row == nil {
		return nil, nil
	}
	whole, err := store.OpenTarget(tx.sealer, row.Tenant, row.Sealed)
	if err != nil {
		slog.Error("unreadable target", "tenant", row.Tenant, "trigger", row.Trigger, "error", err)
		return nil, nil
	}
	abridged := store.Abridge(tx.sealer, row.Tenant, whole)
	if has != nil {
		if was, err := store.OpenTarget(tx.sealer, row.Tenant, has.Abridged); err == nil && reflect.DeepEqual(was, abridged) {
			return has, nil
		}
	}
	o, err := store.NewOutline(tx.sealer, row.Tenant, abridged, len(row.Sealed))
	if err == nil {
		o.Tenant, o.Trigger, o.Origin = row.Tenant, row.Trigger, row.Origin
		store.Outlines.Put(tx, o)
	}
	return o, err
}
