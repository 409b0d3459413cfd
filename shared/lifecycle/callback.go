package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/seal"
	"github.com/fairlane-scheduler/fairlane/shared/store"
)

// CallbackPath is where, under the API's URL, a worker reports on its attempt.
const CallbackPath = "/v1/callbacks"

const tokenPurpose = "callback"

// CallbackToken lets its holder report on one attempt, and on nothing else.
func CallbackToken(s *seal.Sealer, pool string, ref store.SlotRef) string {
	claim := fmt.Sprintf("%d.%d.%s", ref.Number, ref.Serial, pool)
	return claim + "~" + s.MAC(tokenPurpose, claim)
}

// ParseCallbackToken is the inverse of CallbackToken. It refuses a forged one.
func ParseCallbackToken(s *seal.Sealer, token string) (pool string, ref store.SlotRef, ok bool) {
	claim, mac, _ := strings.Cut(token, "~")
	if !s.Verify(tokenPurpose, claim, mac) {
		return "", ref, false
	}
	_, err := fmt.Sscanf(claim, "%d.%d.%s", &ref.Number, &ref.Serial, &pool)
	return pool, ref, err == nil
}

// Pulse answers a heartbeat.
type Pulse struct {
	// Stop is set when the worker should give up: the fire was cancelled, or
	// the attempt has ended.
	Stop bool
	// Until is when the attempt fails without another heartbeat. It is zero
	// once the attempt has ended.
	Until time.Time
}

// Heartbeat keeps an attempt that completes later alive. A cancelled one keeps
// its slot until the worker reports or falls silent, since it is still at work.
func (c *Change) Heartbeat(ref store.SlotRef) (Pulse, error) {
	slots, err := c.heldSlots([]store.SlotRef{ref}, func(_ int, s *store.Slot) bool {
		return s.Heartbeat > 0 && c.Now.Before(s.Deadline)
	})
	if err != nil || len(slots) == 0 {
		return Pulse{Stop: true}, err
	}
	fires, err := c.loadFires(fireIDs(slots))
	if err != nil {
		return Pulse{}, err
	}
	c.detach(slots[0])
	f := fires[0]
	return Pulse{Stop: f == nil || c.setting(f).doom(f) != "", Until: slots[0].Until}, nil
}

// detach hands a slot's lease from the function that made the call to the worker.
func (c *Change) detach(slot *store.Slot) {
	slot.Detached, slot.Until = true, c.Now.Add(slot.Heartbeat)
	if slot.Until.After(slot.Deadline) {
		slot.Until = slot.Deadline
	}
	store.Slots.Replace(c.W, slot)
}
