package fair_test

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func TestEveryLimitOfThePolicyHasAReasonOfItsOwn(t *testing.T) {
	taken := map[fire.Reason]bool{}
	for hold := fair.NotHeld; hold <= fair.BackfillCap; hold++ {
		reason := hold.Reason()
		if fire.Meanings[reason] == "" || taken[reason] {
			t.Errorf("%s has the reason %q, which is unknown or taken", hold, reason)
		}
		taken[reason] = true
	}
}
