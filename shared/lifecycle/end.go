package lifecycle

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
)

// Ending is how an attempt went.
type Ending struct {
	Slot       store.SlotRef
	Outcome    fire.Outcome
	Status     int
	Error      string
	Response   []byte
	RetryAfter time.Duration
	// Started and Ended default to the time of the claim and of the Change.
	Started, Ended time.Time
	// Detach is set when the target answered 202 and will report later.
	Detach bool
	// Broken is set when the request ended with no answer. A worker that has
	// sent a heartbeat carries on regardless.
	Broken bool
}

// End records attempts, frees their slots and queues any retries. An attempt
// that has ended already is left as it is, so a late or repeated ending is
// harmless. It returns the number that it ended.
func (c *Change) End(endings []Ending) (int, error) {
	refs := make([]store.SlotRef, len(endings))
	for i, e := range endings {
		refs[i] = e.Slot
	}
	var applied []Ending
	slots, err := c.heldSlots(refs, func(i int, slot *store.Slot) bool {
		switch e := endings[i]; {
		case slot.Claimant == "", e.Broken && slot.Detached:
			return false
		case e.Detach:
			c.detach(slot)
			return false
		default:
			applied = append(applied, e)
			return true
		}
	})
	if err != nil {
		return 0, err
	}
	return len(slots), c.endAll(slots, applied)
}

// Sweep ends the attempts among refs whose lease has run out.
func (c *Change) Sweep(refs []store.SlotRef) error {
	var endings []Ending
	slots, err := c.heldSlots(refs, func(_ int, slot *store.Slot) bool {
		switch {
		case !slot.Expired(c.Now):
			return false
		case !slot.Detached:
			endings = append(endings, Ending{Outcome: fire.Lost, Error: "the function that made the call did not report its outcome"})
		case slot.Until.Before(slot.Deadline):
			endings = append(endings, Ending{Outcome: fire.Transient, Error: "the worker stopped sending heartbeats"})
		default:
			endings = append(endings, Ending{Outcome: fire.Transient, Error: "the worker passed its deadline"})
		}
		return true
	})
	if err != nil {
		return err
	}
	return c.endAll(slots, endings)
}

func (c *Change) endAll(slots []*store.Slot, endings []Ending) error {
	ids := fireIDs(slots)
	if err := c.fires.load(ids...); err != nil {
		return err
	}
	// A success needs no definition, which keeps the usual commit small.
	var unsuccessful []*store.Fire
	var jobs, gates []owned
	for i, id := range ids {
		if endings[i].Outcome != fire.Success {
			unsuccessful = append(unsuccessful, c.fires.known[id])
		}
		if id.Trigger == "" {
			jobs = append(jobs, owned{id.Tenant, id.Job()})
		}
		if gate := cmp.Or(slots[i].KeyGate, slots[i].OverlapGate); gate != "" {
			gates = append(gates, owned{id.Tenant, gate})
		}
	}
	if err := cmp.Or(c.loadSettings(unsuccessful...), c.jobs.load(jobs...), c.gates.load(gates...)); err != nil {
		return err
	}
	for i, slot := range slots {
		c.release(slot, false)
		f := c.fires.known[ids[i]]
		if f == nil {
			if err := c.leaveGates(&store.Fire{ID: ids[i]}, slot); err != nil {
				return err
			}
			continue
		}
		if err := cmp.Or(c.leaveGates(f, slot), c.end(f, slot, endings[i])); err != nil {
			return err
		}
	}
	return nil
}

func (c *Change) end(f *store.Fire, slot *store.Slot, e Ending) error {
	verdict := fire.Verdict{State: fire.Succeeded, Budget: f.Budget}
	if e.Outcome != fire.Success {
		s := c.setting(f)
		s.followEdit(f)
		verdict = s.Work(f).Retry.Judge(f.Budget, e.Outcome, e.RetryAfter, c.Now, rand.Float64())
		if reason := s.doom(f); reason == fire.Unreadable {
			verdict.State, verdict.Reason = fire.Failed, reason
		} else if reason != "" {
			verdict.State, verdict.Reason = fire.Cancelled, reason
		}
	}
	c.record(f, slot, e, verdict.State)
	f.Budget, f.Status = verdict.Budget, e.Status
	if verdict.State != fire.Waiting {
		return c.finish(f, verdict.State, verdict.Reason)
	}
	if f.Queue == fair.Scheduled {
		f.Queue = fair.Requested
	}
	f.ReadyAt = verdict.RetryAt
	c.enqueue(f, verdict.Reason)
	return nil
}

// record writes the attempt's row and its event.
func (c *Change) record(f *store.Fire, slot *store.Slot, e Ending, state fire.State) {
	started, ended := cmp.Or(e.Started, f.Started), cmp.Or(e.Ended, c.Now)
	store.Attempts.Put(c.W, &store.Attempt{
		ID: f.ID, Number: f.Attempts, Started: started, Ended: ended, Outcome: e.Outcome,
		Status: e.Status, Error: e.Error, Response: e.Response, Expires: c.Expiry(),
	})
	class, due := f.Class, f.Asked
	if f.Tries > 1 {
		class, due = fire.Retry, f.ReadyAt
	}
	c.events = append(c.events, fire.Event{
		Key: f.Key(), Tenant: f.Tenant, Trigger: f.Trigger, Class: class, Attempt: f.Attempts,
		Instant: f.Instant, Due: due, Started: started, Ended: ended, Outcome: e.Outcome, Status: e.Status, State: state,
		WithinQuota: withinQuota(f, slot),
	})
}
