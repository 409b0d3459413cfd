package schedule

import (
	"errors"
	"fmt"
	"strings"

	cron "github.com/netresearch/go-cron"
)

// bothDays begins a day of week field that must match as well as the day of
// month, where otherwise either would do.
const bothDays = "+"

// dayFields are the last three fields of an expression, in the library's spelling.
type dayFields struct {
	day, month, weekday string
	both                bool
}

func (d dayFields) parse() (*cron.SpecSchedule, error) {
	return parseFields(strings.Join([]string{"0 0 0", d.day, d.month, d.weekday}, " "))
}

func parseFields(six string) (*cron.SpecSchedule, error) {
	parsed, err := parser.Parse("TZ=UTC " + six)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%q are not cron fields", six)
	}
	return spec, nil
}

func (d dayFields) calendar() (*calendar, error) {
	needed := []dayFields{d}
	if d.both {
		needed = []dayFields{{day: d.day, month: d.month, weekday: "*"}, {day: "*", month: d.month, weekday: d.weekday}}
	}
	var common *calendar
	for _, part := range needed {
		days, err := part.parse()
		if err != nil {
			return nil, err
		}
		common = newCalendar(days).intersect(common)
	}
	if common.isEmpty() {
		return nil, errors.New("day of month field: none of the months has such a day, so the schedule would never fire")
	}
	return common, nil
}
