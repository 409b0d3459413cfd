package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// CallbackPath is where, under the API's URL, a worker reports on its attempt.
const CallbackPath = "/v1/callbacks"

// CheckPath, followed by a pool's name, is where its sweep checks that the API
// could take a worker's report.
const CheckPath = CallbackPath + "/check/"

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

// HeartbeatReply answers a heartbeat.
type HeartbeatReply struct {
	// Stop is set when the worker should give up: the fire was cancelled, or
	// the attempt has ended.
	Stop bool
	// Until is when the attempt fails without another heartbeat. It is zero
	// once the attempt has ended or passed its deadline.
	Until time.Time
}

// Heartbeat keeps an attempt that completes later alive. So does one from a
// worker that must stop, since it is still at work behind its gates.
func (tx *Tx) Heartbeat(ref store.SlotRef) (HeartbeatReply, error) {
	open, err := tx.openAttempts([]store.SlotRef{ref}, func(_ int, a attempt) bool {
		return a.Heartbeat > 0 && tx.Now.Before(a.Deadline)
	})
	if err != nil || len(open) == 0 {
		return HeartbeatReply{Stop: true}, err
	}
	doomed, err := tx.mustCancel([]fire.ID{open[0].FireID()}, fire.Running)
	if err != nil {
		return HeartbeatReply{}, err
	}
	tx.detach(open[0])
	return HeartbeatReply{Stop: doomed[0], Until: open[0].Until}, nil
}

// detach hands an attempt's lease from the function that made the call to the worker.
func (tx *Tx) detach(a attempt) {
	a.Detached, a.Until, a.CreditedGap = true, span.Earlier(tx.Now.Add(a.Heartbeat), a.Deadline), time.Time{}
	tx.saveAttempt(a)
}
