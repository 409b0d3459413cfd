package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Words says in English when s fires, such as "at 17:30 on the third Monday of
// the month (UTC)". created anchors an `every` that has no start_at, and is zero
// for a trigger that does not exist yet. An invalid spec has no words.
func (s Spec) Words(created time.Time) string {
	if _, err := New(s, Identity{Created: created}); err != nil {
		return ""
	}
	clock, _ := s.Clock() // New has found the zone
	z := clock.zone
	var text string
	switch {
	case s.Cron != "":
		parsed, _ := parseCached(s.Cron)
		text = parsed.words()
	case s.Every != 0:
		text = s.intervalWords(created, z)
	default:
		text = "once, on " + z.dateWords(s.At)
	}
	if !s.StartAt.IsZero() {
		text += ", from " + z.dateWords(s.StartAt)
	}
	if !s.EndAt.IsZero() {
		text += ", ending before " + z.dateWords(s.EndAt)
	}
	if s.Every != 0 && !s.wholeDays() && s.StartAt.IsZero() && s.EndAt.IsZero() {
		return text // it names no time
	}
	return text + " (" + z.name + ")"
}

func (s Spec) wholeDays() bool { return s.Every.Std().Milliseconds()%millisPerDay == 0 }

func (s Spec) intervalWords(created time.Time, z *zone) string {
	text := "every " + lengthWords(s.Every.Std())
	anchor := s.StartAt
	if anchor.IsZero() {
		anchor = created.Truncate(time.Second)
	}
	switch {
	case !s.wholeDays() && !z.isUTC():
		return text + " of elapsed time"
	case !s.wholeDays():
		return text
	case anchor.IsZero():
		return text + " at the time of day when it is created"
	default:
		return text + " at " + clockWords(z.clockAt(anchor))
	}
}

// lengthWords is what follows "every": "day", "14 days", "1 hour and 30 minutes".
func lengthWords(d time.Duration) string {
	var parts []string
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}, {"second", time.Second}, {"millisecond", time.Millisecond}} {
		if n := int64(d / unit.size); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", plural(unit.name, n)))
		}
		d %= unit.size
	}
	if len(parts) == 1 {
		return strings.TrimPrefix(parts[0], "1 ")
	}
	return listWords(parts)
}

func (z *zone) clockAt(t time.Time) time.Time { return fromMilli(ceilMilli(t)).In(z.location) }

// dateWords adds the offset to the second showing of a wall time.
func (z *zone) dateWords(t time.Time) string {
	t = z.clockAt(t)
	text := t.Format("Monday 2 January 2006 at ") + clockWords(t)
	if z.repeats(t) {
		text += t.Format(" -07:00")
	}
	return text
}

func clockWords(t time.Time) string {
	if t.Second() == 0 && t.Nanosecond() == 0 {
		return t.Format("15:04")
	}
	return t.Format("15:04:05.999")
}

// words names each member of s, or the ends of three or more in a row.
func (s set) words(name func(int64) string) (items []string) {
	for s != 0 {
		first := s.lowest()
		last := first
		for s.has(last + 1) {
			last++
		}
		if last-first < 2 {
			last = first
			items = append(items, name(first))
		} else {
			items = append(items, name(first)+" to "+name(last))
		}
		s &^= s.below(last + 1)
	}
	return items
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

func plural(noun string, n int64) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

func listWords(items []string) string { return joinWords(items, " and ") }

func joinWords(items []string, beforeLast string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + beforeLast + items[len(items)-1]
}
