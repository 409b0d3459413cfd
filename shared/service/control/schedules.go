package control

import (
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// CheckNewSchedule refuses what a trigger may keep but not be given: an
// ambiguous cron expression, and an `at` in the past. stored is zero for a new trigger.
func CheckNewSchedule(put wire.NamedTrigger, stored schedule.Spec, now time.Time) error {
	switch ahead := put.At.After(now); {
	case put.Ended && put.At.IsZero():
		return invalid.Field("ended", "is only for a trigger with at")
	case put.At.IsZero() || put.At.Equal(stored.At):
		return put.CheckUnambiguous(stored)
	case put.Ended && ahead:
		return invalid.Field("ended", "is set, but at is in the future: remove it to let the trigger fire")
	case !put.Ended && !ahead:
		return invalid.Field("at", "is in the past")
	}
	return nil
}

// wordsOf describes a schedule as the stored trigger would run it, or a new one if that is nil.
func wordsOf(spec schedule.Spec, stored *store.Trigger) string {
	if stored == nil {
		return spec.Words(time.Time{})
	}
	return spec.Words(stored.Created)
}
