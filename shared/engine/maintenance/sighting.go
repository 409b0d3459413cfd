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
	books lifecycle.Books
	// r is valid only while the snapshot is being read.
	r    table.Reader
	size stepSize

	// chore has moved past the page that was read, which may have been the last.
	chore store.Chore
	last  bool
	// blocked is set when the step can do nothing yet.
	blocked bool

	doomed []fire.ID
	// tenants are those of a pool that have work waiting.
	tenants []string
}

func (w *Worker) look(ctx context.Context, chore store.Chore, size stepSize) (sighting, error) {
	s := sighting{books: w.books, size: size, chore: chore}
	var read func(*sighting) error
	switch {
	case chore.Kind == store.PurgePassChore:
		read = stagesOf(&chore)[chore.Stage].look
	case chore.Kind == store.CancelLaterChore:
		read = (*sighting).laterOfBatch
	case chore.Kind == store.EraseChore && chore.Stage >= len(erasers):
		read = awaitEvents
	}
	if read == nil {
		return s, nil
	}
	err := w.books.DB.View(ctx, func(r table.Reader) error {
		s.r = r
		return read(&s)
	})
	return s, err
}
