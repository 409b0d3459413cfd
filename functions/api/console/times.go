package console

import (
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const zoneName = "time_zone"

// clock is that of the zone in which a form's times are shown and read.
func (v values) clock() (schedule.Clock, error) {
	return schedule.Spec{Cron: v["cron"], TimeZone: v[zoneName]}.Clock()
}

func readMoment(text string, clock schedule.Clock, now time.Time) (time.Time, error) {
	m, err := span.ReadMoment(text, now)
	return clock.Read(m), err
}

// moment reads a time from the address. One that is absent is zero.
func (v *visit) moment(name string, clock schedule.Clock) (time.Time, error) {
	if v.Query(name) == "" {
		return time.Time{}, nil
	}
	t, err := readMoment(v.Query(name), clock, v.Now)
	if err != nil {
		return t, badField(name, err.Error())
	}
	return t, nil
}

// triggerClock is that of the page's trigger, or UTC's if the trigger is gone.
func (v *visit) triggerClock() (schedule.Clock, error) {
	t, err := v.api.Trigger(v.ctx, v.Tenant, v.Trigger)
	if err != nil && client.StatusOf(err) != http.StatusNotFound {
		return schedule.Clock{}, err
	}
	return t.Clock()
}

// stamp writes a time for a link, where it must not depend on a zone.
func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
