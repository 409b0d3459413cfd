package maintenance

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// sighting is what a step learns in a snapshot before its transaction, where a
// scan would lock ranges that rounds and outcomes write to.
type sighting struct {
	store lifecycle.Store
	// r is valid only while the snapshot is being read.
	r    table.Reader
	size table.StepSize

	// item has moved past the page that was read, which may have been the last.
	item store.MaintenanceItem
	last bool
	// blocked is set when the step can do nothing yet.
	blocked bool

	doomed []fire.ID
	// tenants are those of a pool that have work waiting.
	tenants []string
}

func (w *Worker) look(ctx context.Context, item store.MaintenanceItem, size table.StepSize) (sighting, error) {
	s := sighting{store: w.store, size: size, item: item}
	var read func(*sighting) error
	switch {
	case item.Kind == store.RunPurge:
		read = stagesOf(&item)[item.Stage].look
	case item.Kind == store.CancelLaterJobs:
		read = (*sighting).laterOfBatch
	case item.Kind == store.EraseTenant && item.Stage >= len(erasers):
		read = awaitEvents
	}
	if read == nil {
		return s, nil
	}
	err := w.store.DB.View(ctx, func(r table.Reader) error {
		s.r = r
		return read(&s)
	})
	return s, err
}
