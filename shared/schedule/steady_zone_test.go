package schedule_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

func TestNothingShiftsInAZoneWhoseClocksNoLongerChange(t *testing.T) {
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		s, err := schedule.New(schedule.Spec{Cron: "30 2 * * *", TimeZone: zone}, schedule.Identity{})
		if err != nil {
			t.Fatal(err)
		}
		if shift, ok := s.Shift(time.Date(2027, 3, 14, 2, 0, 0, 0, time.UTC)); ok {
			t.Errorf("%s: %+v", zone, shift)
		}
	}
}
