package span

import (
	"fmt"
	"strings"
	"time"
)

var momentLayouts = []string{time.RFC3339Nano, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05.999", "2006-01-02T15:04", time.DateOnly}

// ParseMoment reads a time as people type it: RFC 3339, a date or a date and
// time in UTC, "now", or a distance from now such as "2h ago", "-2h" or "in 10m".
func ParseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "now" {
		return now, nil
	}
	for _, layout := range momentLayouts {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	distance := text
	if ago, ok := strings.CutSuffix(text, " ago"); ok {
		distance = "-" + ago
	} else if ahead, ok := strings.CutPrefix(text, "in "); ok {
		distance = "+" + ahead
	}
	if d, err := Parse(distance); err == nil && strings.ContainsAny(distance[:1], "+-") {
		return now.Add(d.Std()), nil
	}
	return time.Time{}, fmt.Errorf(`%q is not a time such as 2027-02-01T02:30:00Z, "2027-02-01 02:30" or "2h ago"`, text)
}
