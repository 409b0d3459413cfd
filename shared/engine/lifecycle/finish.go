package lifecycle

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// finishFire gives a fire its final state. It must be in no queue, and count at no gate.
func (tx *Tx) finishFire(f *store.Fire, state fire.State, reason fire.Reason) error {
	tx.passOnWake(f)
	if f.Batch != "" {
		switch count := tx.batchCount(f.Tenant, f.Batch); state {
		case fire.Succeeded:
			count.Succeeded++
		case fire.Failed:
			count.Failed++
		default:
			count.Cancelled++
		}
	}
	setFinalState(f, state, reason)
	f.Finished, f.Expires = tx.Now, tx.Expiry()
	tx.fires.put(f.ID, f)
	if f.State == fire.Failed {
		store.Failures.Put(tx.W, &store.Failure{ID: f.ID, Status: f.Status, Finished: tx.Now, Expires: f.Expires})
	}
	if f.State == fire.Skipped {
		store.SkippedFires.Put(tx.W, &store.SkippedFire{ID: f.ID, Expires: f.Expires})
	}
	if f.Trigger == "" {
		return tx.setJobExpiry(f)
	}
	if state == fire.Failed {
		return tx.notifyFailure(f)
	}
	return nil
}

func setFinalState(f *store.Fire, state fire.State, reason fire.Reason) {
	f.State, f.Reason = state, reason
	if state == fire.Cancelled && f.Redriven() {
		// Cancelling a redrive does not undo the failure, which can be redriven again.
		f.State, f.Reason, f.Status = fire.Failed, f.FailedReason, f.FailedStatus
	}
}

// failureNotice is the body that an on_failure target receives.
type failureNotice struct {
	Type     string      `json:"type"`
	Key      string      `json:"key"`
	Tenant   string      `json:"tenant"`
	Trigger  string      `json:"trigger"`
	Class    fire.Class  `json:"class"`
	Instant  time.Time   `json:"instant"`
	Reason   fire.Reason `json:"reason"`
	Attempts int         `json:"attempts"`
	Status   int         `json:"status,omitempty"`
}

// notifyFailure queues a fire for the trigger's on_failure target. A notice
// that fails is never itself reported, so notices cannot loop.
func (tx *Tx) notifyFailure(failed *store.Fire) error {
	t, err := tx.triggers.get(scopedName{failed.Tenant, failed.Trigger})
	if t == nil || !t.HasOnFailure || failed.Origin == fire.FromFailure {
		return err
	}
	f := tx.unscheduledFire(t, "failure", fire.OnTime, fire.FromFailure)
	f.Payload, err = json.Marshal(failureNotice{
		Type: "fire.failed", Key: failed.Key(), Tenant: failed.Tenant, Trigger: failed.Trigger, Class: failed.Class,
		Instant: failed.Instant, Reason: failed.Reason, Attempts: failed.Attempts, Status: failed.Status,
	})
	if err != nil {
		return fmt.Errorf("encode failure notice: %w", err)
	}
	tx.enqueue(f, "")
	return nil
}
