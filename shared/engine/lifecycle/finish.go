package lifecycle

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// finish ends a fire that is in no queue and holds no gate.
func (tx *Tx) finish(f *store.Fire, state fire.State, reason fire.Reason) error {
	if err := tx.passOnWake(f); err != nil {
		return err
	}
	if f.Batch != "" {
		switch t := tx.tally(f.Tenant, f.Batch); state {
		case fire.Succeeded:
			t.Succeeded++
		case fire.Failed:
			t.Failed++
		default:
			t.Cancelled++
		}
	}
	endAs(f, state, reason)
	f.Finished, f.Expires = tx.Now, tx.Expiry()
	tx.fires.put(f.ID, f)
	if f.State == fire.Failed {
		store.Failures.Put(tx.W, &store.Failure{ID: f.ID, Status: f.Status, Finished: tx.Now, Expires: f.Expires})
	}
	if f.State == fire.Skipped {
		store.SkippedFires.Put(tx.W, &store.SkippedFire{ID: f.ID, Expires: f.Expires})
	}
	if f.Trigger == "" {
		return tx.expireJob(f, f.Expires)
	}
	if state == fire.Failed {
		return tx.notifyFailure(f)
	}
	return nil
}

func endAs(f *store.Fire, state fire.State, reason fire.Reason) {
	f.State, f.Reason = state, reason
	if state == fire.Cancelled && f.Redriven() {
		// Cancelling a redrive does not undo the failure, which can be redriven again.
		f.State, f.Reason, f.Status = fire.Failed, f.FailedReason, f.FailedStatus
	}
}

func (tx *Tx) expireJob(f *store.Fire, at time.Time) error {
	key := owned{f.Tenant, f.Job()}
	job, err := tx.jobs.get(key)
	if job != nil {
		job.Expires = at
		tx.jobs.put(key, job)
	}
	return err
}

// tally returns what this Change adds to a batch's tally. Even an empty one has
// the dispatcher look whether the batch is over.
func (tx *Tx) tally(tenant, batch string) *store.BatchCount {
	n := tx.delta(tenant)
	if n.Finished == nil {
		n.Finished = map[string]*store.BatchCount{}
	}
	if n.Finished[batch] == nil {
		n.Finished[batch] = &store.BatchCount{}
	}
	return n.Finished[batch]
}

// notice is the body that an on_failure target receives.
type notice struct {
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
	t, err := tx.triggers.get(owned{failed.Tenant, failed.Trigger})
	if t == nil || !t.HasOnFailure || failed.Origin == fire.FromFailure {
		return err
	}
	f := requested(tx.freshID(t, "failure"), fire.OnTime, fire.FromFailure, tx.Now)
	f.Generation = t.Generation
	f.Payload, err = json.Marshal(notice{
		Type: "fire.failed", Key: failed.Key(), Tenant: failed.Tenant, Trigger: failed.Trigger, Class: failed.Class,
		Instant: failed.Instant, Reason: failed.Reason, Attempts: failed.Attempts, Status: failed.Status,
	})
	if err != nil {
		return fmt.Errorf("encode failure notice: %w", err)
	}
	tx.enqueue(f, "")
	return nil
}
