package lifecycle

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ClaimedAttempt is an attempt that its claimant must now make.
type ClaimedAttempt struct {
	Slot *store.Slot
	Fire *store.Fire
	FireContext
	// Target is what to call, sealed.
	Target []byte
}

// ClaimResult is what became of the slots that were to be claimed. Those in neither
// list were given back, or belong to another claimant.
type ClaimResult struct {
	Started []ClaimedAttempt
	// Paced holds, by tenant, the slots that a strict rate has left unclaimed.
	// They are for ClaimPaced, from RetryAt.
	Paced   map[string][]store.SlotRef
	RetryAt time.Time
}

// Claim takes the slots that nobody has claimed yet, for the length of lease.
// It is the last look before a call: a fire that has meanwhile been paused,
// edited away or cancelled, or that meets a full gate, gives its slot back.
// Tenants with a strict rate are left for transactions of their own, so that
// nobody else waits for the row that counts their calls.
//
// Claiming again under the same name returns the same attempts, so a commit
// whose result was never heard can be repeated.
func (tx *Tx) Claim(refs []store.SlotRef, claimant string, lease time.Duration) (ClaimResult, error) {
	return (&claiming{Tx: tx, claimant: claimant, lease: lease}).claim(refs)
}

// ClaimPaced is Claim for the slots of one tenant with a strict rate. It starts as
// many as the rate allows, under the permit. The rest go back to their queues,
// unless the rate allows another by waitUntil.
func (tx *Tx) ClaimPaced(refs []store.SlotRef, claimant string, lease time.Duration, permit RatePermit, waitUntil time.Time) (ClaimResult, error) {
	return (&claiming{Tx: tx, claimant: claimant, lease: lease, permit: &permit, waitUntil: waitUntil}).claim(refs)
}

// claiming is one call of Claim or ClaimPaced.
type claiming struct {
	*Tx
	ClaimResult
	claimant string
	lease    time.Duration

	permit    *RatePermit
	waitUntil time.Time
	counted   *store.RateWindow // nil until the permit covers a call
}

func (c *claiming) claim(refs []store.SlotRef) (ClaimResult, error) {
	slots, err := c.heldSlots(refs, func(_ int, s *store.Slot) bool { return s.Claimant == "" || s.Claimant == c.claimant })
	if err != nil {
		return ClaimResult{}, err
	}
	fires, err := c.loadFires(fireIDs(slots))
	if err != nil {
		return ClaimResult{}, err
	}
	if err := c.loadGates(fires); err != nil {
		return ClaimResult{}, err
	}
	c.Started = make([]ClaimedAttempt, 0, len(slots))
	for i, slot := range slots {
		switch f := fires[i]; {
		case slot.Claimant == c.claimant:
			if f != nil && c.fireContext(f).cancelReason(f) == "" {
				c.Started = append(c.Started, ClaimedAttempt{Slot: slot, Fire: f, FireContext: c.fireContext(f)})
			}
		case !holds(f, slot.QueueVersion):
			c.release(slot, true)
		default:
			if err := c.take(slot, f, c.fireContext(f)); err != nil {
				return ClaimResult{}, err
			}
		}
	}
	if c.counted != nil {
		store.RateWindows.Put(c.W, c.counted)
	}
	return c.ClaimResult, c.loadTargets(c.Started)
}

// take starts the fire that holds a slot, or sends it wherever else it belongs.
func (c *claiming) take(slot *store.Slot, f *store.Fire, s FireContext) error {
	if diverted, err := c.divert(f, s); diverted {
		c.release(slot, true)
		return err
	}
	if s.Tenant.StrictRate {
		if held, err := c.holdForRate(slot, f, s.Tenant); held || err != nil {
			return err
		}
	}
	if passed, err := c.passGates(f, s, slot); !passed || err != nil {
		c.release(slot, true)
		return err
	}
	if s.Tenant.StrictRate {
		c.counted = c.countCall(f.Tenant, *c.permit)
	}
	c.start(f, s, slot)
	slot.Claimant, slot.Until = c.claimant, c.Now.Add(c.lease)
	store.Slots.Replace(c.W, slot)
	c.Started = append(c.Started, ClaimedAttempt{Slot: slot, Fire: f, FireContext: s})
	return nil
}

// holdForRate reports whether the tenant's strict rate keeps the fire from starting now.
func (c *claiming) holdForRate(slot *store.Slot, f *store.Fire, t *store.Tenant) (held bool, err error) {
	if c.permit != nil {
		freeAt, err := c.paceFreeAt(t)
		if err != nil || !freeAt.After(c.Now) {
			return false, err
		}
		if freeAt.After(c.waitUntil) {
			// The token stays spent, so picks slow down to the pace of the calls.
			c.enqueue(f, "")
			c.release(slot, false)
			return true, nil
		}
		c.RetryAt = freeAt
	}
	if c.Paced == nil {
		c.Paced = map[string][]store.SlotRef{}
	}
	c.Paced[t.Name] = append(c.Paced[t.Name], slot.SlotRef)
	return true, nil
}

func (tx *Tx) loadTargets(claimed []ClaimedAttempt) error {
	var keys []table.Key
	var ofTriggers []*ClaimedAttempt
	for i := range claimed {
		if a := &claimed[i]; a.Job != nil {
			a.Target = a.Job.Target
		} else {
			keys = append(keys, store.TargetKey(a.Fire.Tenant, a.Fire.Trigger, a.Fire.Origin == fire.FromFailure))
			ofTriggers = append(ofTriggers, a)
		}
	}
	rows, err := store.Targets.GetMany(store.SkipDamaged(tx.W), keys)
	for i, row := range rows {
		if row != nil {
			ofTriggers[i].Target = row.Sealed
		}
	}
	return err
}

func (tx *Tx) loadGates(fires []*store.Fire) error {
	var gates []owned
	for _, f := range fires {
		if f != nil {
			for _, p := range tx.fireContext(f).passages(f) {
				gates = append(gates, owned{f.Tenant, p.gate})
			}
		}
	}
	return tx.gates.load(gates...)
}

// divert ends, parks or queues again a fire that may not start, and reports whether it did.
func (tx *Tx) divert(f *store.Fire, s FireContext) (diverted bool, err error) {
	if dismissed, err := tx.dismiss(f, s); dismissed {
		return true, err
	}
	s.followEdit(f)
	switch {
	case f.Truncates(tx.Now):
		return true, tx.finish(f, fire.Failed, fire.Truncated)
	case s.pausedFor(f):
		return true, tx.park(f, pauseGate(f.Trigger), fire.Paused)
	case s.suspended():
		tx.enqueue(f, "")
		return true, nil
	default:
		return false, nil
	}
}

// start marks a fire as running.
func (tx *Tx) start(f *store.Fire, s FireContext, slot *store.Slot) {
	if f.Tries == 0 && !scheduled(f) {
		f.Cutoff = s.nextDue(f, tx.Now)
	}
	f.State, f.Reason, f.Started = fire.Running, "", tx.Now
	f.Tries++
	f.Attempts++
	tx.fires.put(f.ID, f)
	if later := s.Work(f).Completion; later != nil {
		slot.Heartbeat, slot.Deadline = later.Heartbeat.Std(), tx.Now.Add(later.Deadline.Std())
	}
}

// followEdit brings a fire's cutoff forward if its trigger's new schedule is due sooner.
func (s FireContext) followEdit(f *store.Fire) {
	if s.Trigger == nil || s.Trigger.Generation == f.Generation || f.Tries == 0 {
		return
	}
	since := span.Later(f.Started, time.Unix(0, s.Trigger.Generation))
	if next := s.nextDue(f, since); !next.IsZero() && (f.Cutoff.IsZero() || next.Before(f.Cutoff)) {
		f.Cutoff = next
	}
}

// nextDue is the first due time of the fire's trigger after now, or zero.
func (s FireContext) nextDue(f *store.Fire, now time.Time) time.Time {
	if s.Trigger == nil || s.Trigger.Paused || f.Origin == fire.FromFailure {
		return time.Time{}
	}
	instants, err := s.Trigger.Instants()
	if err != nil {
		return time.Time{}
	}
	after := now
	if last, ok := instants.LastDue(now); ok {
		after = last
	}
	if next, ok := instants.Next(after); ok {
		return instants.Due(next)
	}
	return time.Time{}
}

// heldSlots reads the slots of refs that are still held and that want accepts,
// each once. want gets the index in refs.
func (tx *Tx) heldSlots(refs []store.SlotRef, want func(int, *store.Slot) bool) ([]*store.Slot, error) {
	all, err := store.HeldSlots(store.SkipDamaged(tx.W), tx.pool, refs)
	if err != nil {
		return nil, err
	}
	slots, seen := all[:0], make(map[int]bool, len(all))
	for i, slot := range all {
		if slot != nil && !seen[slot.Number] && want(i, slot) {
			seen[slot.Number] = true
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

func fireIDs[R interface{ FireID() fire.ID }](rows []R) []fire.ID {
	ids := make([]fire.ID, len(rows))
	for i, row := range rows {
		ids[i] = row.FireID()
	}
	return ids
}

// release is the only way that a slot comes free.
func (tx *Tx) release(slot *store.Slot, unused bool) {
	store.Slots.DeleteRow(tx.W, slot)
	tx.poolDelta.Releases = append(tx.poolDelta.Releases, store.Release{
		SlotRef: slot.SlotRef, Tenant: slot.Tenant, Queue: slot.Queue, Tier: slot.Tier,
		Held: max(tx.Now.Sub(slot.StartAt), 0), Unused: unused,
	})
}

// RenewClaims extends the leases of running attempts, and returns those that have ended.
func (tx *Tx) RenewClaims(refs []store.SlotRef, lease time.Duration) (ended []store.SlotRef, err error) {
	slots, err := store.HeldSlots(store.SkipDamaged(tx.W), tx.pool, refs)
	for i, slot := range slots {
		switch {
		case slot == nil:
			ended = append(ended, refs[i])
		case !slot.Detached:
			slot.Until = tx.Now.Add(lease)
			store.Slots.Replace(tx.W, slot)
		}
	}
	return ended, err
}
