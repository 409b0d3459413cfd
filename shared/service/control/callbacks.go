package control

import (
	"context"
	"crypto/subtle"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// Attempt is what a callback token names.
type Attempt struct {
	Pool string
	Slot store.SlotRef
}

// Heartbeat keeps alive an attempt that completes later.
func (s *Service) Heartbeat(ctx context.Context, a Attempt) (wire.Pulse, error) {
	var pulse lifecycle.HeartbeatReply
	_, err := s.Store.Update(ctx, a.Pool, func(tx *lifecycle.Tx) (err error) {
		pulse, err = tx.Heartbeat(a.Slot)
		return err
	})
	reply := wire.Pulse{Stop: pulse.Stop, Until: pulse.Until}
	switch {
	case pulse.Until.IsZero():
		reply.Detail = "the attempt has already ended, or passed its deadline"
	case pulse.Stop:
		reply.Detail = "the fire was cancelled: stop, and report the attempt as failed"
	}
	return reply, err
}

// Complete ends an attempt as its worker reports. The mark is nil if the
// attempt had ended already.
func (s *Service) Complete(ctx context.Context, a Attempt, result wire.WorkerResult) (wire.Acknowledgement, *store.EventBatch, error) {
	message, err := s.keptMessage(ctx, a, result.Message)
	if err != nil {
		return wire.Acknowledgement{}, nil, err
	}
	ending := lifecycle.AttemptResult{Slot: a.Slot, Outcome: fire.Success, Response: message}
	if result.Status != fire.Succeeded {
		ending.Outcome, ending.Error = fire.Transient, "the worker reported a failure"
		if result.Retry != nil && !*result.Retry {
			ending.Outcome = fire.Permanent
		}
	}
	var ended int
	events, err := s.Store.Update(ctx, a.Pool, func(tx *lifecycle.Tx) (err error) {
		ended, err = tx.EndAttempts([]lifecycle.AttemptResult{ending})
		return err
	})
	if ended == 0 {
		return wire.Acknowledgement{Detail: "the attempt had already ended, so this report changed nothing"}, nil, err
	}
	return wire.Acknowledgement{Recorded: true}, events, err
}

// CheckCallbacks commits as a heartbeat would, for a pool's sweep that wants to
// know whether silent workers could have been heard.
func (s *Service) CheckCallbacks(ctx context.Context, pool, token string) error {
	return s.Store.DB.Update(ctx, func(w table.Writer) error {
		row, err := store.APIChecks.Get(w, pool)
		if err != nil {
			return err
		}
		if row == nil || subtle.ConstantTimeCompare([]byte(token), []byte(row.Token)) != 1 {
			return refuse.As(refuse.Unauthenticated, "only a pool's dispatcher may make this call")
		}
		store.APIChecks.Replace(w, row)
		return nil
	})
}

// CancelRunning cancels every fire of a tenant that is running now.
func (s *Service) CancelRunning(ctx context.Context, by Author, tenant string) error {
	return s.editTenant(ctx, by, tenant, func(e *edit) error {
		e.tenant.RunningCancelledThrough = e.Now
		e.SaveTenant(e.tenant)
		e.audit("tenant.cancel_running", tenant, nil, nil)
		return nil
	})
}
