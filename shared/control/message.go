package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/responses"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// keptMessage returns what an attempt may keep of its worker's message, which
// can quote the call that started the work.
func (s *Service) keptMessage(ctx context.Context, a Attempt, message string) (kept []byte, err error) {
	if message == "" {
		return nil, nil
	}
	err = s.Books.DB.View(ctx, func(r table.Reader) error {
		slots, err := store.Readable(store.HeldSlots(r, a.Pool, []store.SlotRef{a.Slot}))
		if err != nil || slots[0] == nil {
			return err
		}
		attempt := &store.Attempt{ID: slots[0].FireID(), Started: slots[0].StartAt, Response: []byte(message)}
		err = responses.Redact(r, s.Sealer, []*store.Attempt{attempt})
		kept = attempt.Response
		return err
	})
	return kept, err
}
