package lifecycle

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/retry"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// AttemptResult is how an attempt went.
type AttemptResult struct {
	Slot       store.SlotRef
	Outcome    fire.Outcome
	Status     int
	Error      string
	Response   []byte
	RetryAfter time.Duration
	// Started and Ended default to the time of the claim and of the Change.
	Started, Ended time.Time
	// CompletesLater is set when the target answered 202 and will report later.
	CompletesLater bool
	// NoAnswer is set when the request ended with no answer. A worker that has
	// sent a heartbeat carries on regardless.
	NoAnswer bool
}

// EndAttempts records attempts, frees their slots and queues any retries. An attempt
// that has ended already is left as it is, so a late or repeated ending is
// harmless. It returns the number that it ended.
func (tx *Tx) EndAttempts(endings []AttemptResult) (int, error) {
	refs := make([]store.SlotRef, len(endings))
	for i, e := range endings {
		refs[i] = e.Slot
	}
	var applied []AttemptResult
	open, err := tx.openAttempts(refs, func(i int, a attempt) bool {
		switch e := endings[i]; {
		case a.Claimant == "", e.NoAnswer && a.Detached:
			return false
		case e.CompletesLater:
			tx.detach(a)
			return false
		default:
			applied = append(applied, e)
			return true
		}
	})
	if err != nil {
		return 0, err
	}
	return len(open), tx.endAll(open, applied)
}

// EndExpiredAttempts ends the attempts among refs whose lease has run out, even with credit
// for the gaps that each has suffered, which come oldest first.
func (tx *Tx) EndExpiredAttempts(refs []store.SlotRef, gaps func(*store.Slot) []Outage) error {
	var endings []AttemptResult
	open, err := tx.openAttempts(refs, func(_ int, a attempt) bool {
		if !a.Expired(tx.Now) {
			return false
		}
		for _, gap := range gaps(a.Slot) {
			gap.credit(a.Slot)
		}
		switch {
		case !a.Expired(tx.Now):
			tx.saveAttempt(a)
			return false
		case !a.Detached:
			endings = append(endings, AttemptResult{Outcome: fire.Lost, Error: "the function that made the call did not report its outcome"})
		case a.Until.Before(a.Deadline):
			endings = append(endings, AttemptResult{Outcome: fire.Transient, Error: "the worker stopped sending heartbeats"})
		default:
			endings = append(endings, AttemptResult{Outcome: fire.Transient, Error: "the worker passed its deadline"})
		}
		return true
	})
	if err != nil {
		return err
	}
	return tx.endAll(open, endings)
}

func (tx *Tx) endAll(attempts []attempt, endings []AttemptResult) error {
	ids := fireIDs(attempts)
	if err := tx.fires.load(ids...); err != nil {
		return err
	}
	// A success needs no definition, which keeps the usual commit small.
	var unsuccessful []*store.Fire
	var jobs, gates []owned
	for i, id := range ids {
		if endings[i].Outcome != fire.Success {
			unsuccessful = append(unsuccessful, tx.fires.known[id])
		}
		if id.Trigger == "" {
			jobs = append(jobs, owned{id.Tenant, id.Job()})
		}
		if gate := cmp.Or(attempts[i].KeyGate, attempts[i].OverlapGate); gate != "" {
			gates = append(gates, owned{id.Tenant, gate})
		}
	}
	if err := cmp.Or(tx.loadFireContexts(unsuccessful...), tx.jobs.load(jobs...), tx.gates.load(gates...)); err != nil {
		return err
	}
	for i, a := range attempts {
		tx.deleteAttempt(a)
		slot := a.Slot
		f := tx.fires.known[ids[i]]
		if f == nil {
			if err := tx.leaveGates(&store.Fire{ID: ids[i]}, slot); err != nil {
				return err
			}
			continue
		}
		if err := cmp.Or(tx.leaveGates(f, slot), tx.end(f, slot, endings[i])); err != nil {
			return err
		}
	}
	return nil
}

// judge decides what follows an attempt that did not succeed.
func (tx *Tx) judge(f *store.Fire, e AttemptResult) retry.Verdict {
	s := tx.fireContext(f)
	s.followEdit(f)
	verdict := retry.Judge(s.Work(f).Retry, f.RetryBudget, e.Outcome, e.RetryAfter, tx.Now, rand.Float64())
	switch reason := s.cancelReason(f); {
	case reason == fire.Unreadable:
		verdict.State, verdict.Reason = fire.Failed, reason
	case f.Redriven() && verdict.State == fire.Failed && e.Status != 0:
		// The target's answer is a newer failure than the one that a cancel would restore.
	case reason != "":
		verdict.State, verdict.Reason = fire.Cancelled, reason
	case verdict.State == fire.Waiting && !f.RequestedAt.After(s.discarded(f.Class)):
		// A discard spared the attempt, but its purge has passed and would miss the retry.
		verdict.State, verdict.Reason = fire.Cancelled, fire.Discarded
	}
	return verdict
}

func (tx *Tx) end(f *store.Fire, slot *store.Slot, e AttemptResult) error {
	verdict := retry.Verdict{State: fire.Succeeded, Budget: f.RetryBudget}
	if e.Outcome != fire.Success {
		verdict = tx.judge(f, e)
	}
	if verdict.State == fire.Cancelled && f.Redriven() {
		tx.record(f, slot, e, fire.Failed) // as finish will leave it
	} else {
		tx.record(f, slot, e, verdict.State)
	}
	f.RetryBudget, f.Status = verdict.Budget, e.Status
	if verdict.State != fire.Waiting {
		return tx.finish(f, verdict.State, verdict.Reason)
	}
	if f.Queue == fire.ScheduledQueue {
		f.Queue = fire.RequestedQueue
	}
	f.ReadyAt = verdict.RetryAt
	tx.enqueue(f, verdict.Reason)
	return nil
}

// record writes the attempt's row and its event.
func (tx *Tx) record(f *store.Fire, slot *store.Slot, e AttemptResult, state fire.State) {
	started, ended := cmp.Or(e.Started, f.Started), cmp.Or(e.Ended, tx.Now)
	store.Attempts.Put(tx.W, &store.Attempt{
		ID: f.ID, Number: f.Attempts, Started: started, Ended: ended, Outcome: e.Outcome,
		Status: e.Status, Error: e.Error, Response: e.Response, Expires: tx.Expiry(),
	})
	class, due := f.Class, f.RequestedAt
	if f.Tries > 1 {
		class, due = fire.Retry, f.ReadyAt
	}
	tx.events = append(tx.events, fire.Event{
		Key: f.Key(), Tenant: f.Tenant, Trigger: f.Trigger, Class: class, Attempt: f.Attempts,
		Instant: f.Instant, Due: due, Started: started, Ended: ended, Outcome: e.Outcome, Status: e.Status, State: state,
		WithinQuota: withinQuota(f, slot),
	})
}
