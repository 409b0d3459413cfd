package attempt

import (
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/engine/task"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
)

func TestTheLastCallOfATaskHasItsWholeTimeout(t *testing.T) {
	if end := task.StartWithin + fire.MaxTimeout; end >= deadline {
		t.Errorf("a call may last until %v, but is broken off at %v", end, deadline)
	}
}
