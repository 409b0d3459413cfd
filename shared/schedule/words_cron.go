package schedule

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxClockTimes is the most times of day that are named one by one.
const maxClockTimes = 6

// words are made from the values that match, not from how they were written:
// */7 is not every 7 minutes.
func (e expression) words() string {
	times, days := e.pattern.timeWords(), e.days.words()
	if days == everyDay && e.pattern.perDay() > maxClockTimes {
		return times
	}
	return times + " " + days
}

func (p *pattern) timeWords() string {
	var parts []string
	if p.perDay() <= maxClockTimes {
		for rank := range p.perDay() {
			parts = append(parts, clockWords(time.Unix(p.timeOfDay(rank), 0).UTC()))
		}
		return "at " + listWords(parts)
	}
	units := []struct {
		name   string
		values set
		size   int64
	}{{"second", p.seconds, 60}, {"minute", p.minutes, 60}, {"hour", p.hours, 24}}
	if onTheMinute := p.seconds == 1; onTheMinute {
		units = units[1:]
	}
	// A list of values needs the next unit after it: "at minute 5 of every hour".
	listed := false
	for i, unit := range units {
		step, even := unit.values.evenStep(unit.size)
		switch list := plural(unit.name, unit.values.size()) + " " + listWords(unit.values.words(digits)); {
		case i == 0 && step == 1:
			parts = append(parts, "every "+unit.name)
		case i == 0 && even:
			parts = append(parts, fmt.Sprintf("every %d %ss", step, unit.name))
		case i == 0:
			parts, listed = append(parts, "at "+list), true
		case step != 1:
			parts, listed = append(parts, "of "+list), true
		case listed:
			parts, listed = append(parts, "of every "+unit.name), false
		}
	}
	return strings.Join(parts, " ")
}

// evenStep reports whether s is 0 and its multiples of a step that divides size.
func (s set) evenStep(size int64) (step int64, ok bool) {
	step = size / s.size()
	var multiples set
	for n := int64(0); n < size; n += step {
		multiples |= 1 << n
	}
	if s != multiples || size%step != 0 || step == size {
		return 0, false
	}
	return step, true
}

const (
	everyDay = "every day"
	// starBit is how the library marks a field that leaves the choice of days to the other.
	starBit = 63
)

func (d dayFields) words() string {
	parsed, _ := d.parse() // it has a calendar
	days, weekdays, months := set(parsed.Dom), set(parsed.Dow), set(parsed.Month).below(13)
	allDays, allWeekdays := days.below(32).size() == 31, weekdays.below(7).size() == 7
	either := !d.both && !days.has(starBit) && !weekdays.has(starBit)
	onDays := "on " + listWords(d.dayWords(days.below(32))) + " of the month"
	named := d.weekdayWords(weekdays.below(7))

	var text string
	switch {
	case allDays && allWeekdays, either && (allDays || allWeekdays):
		text = everyDay
	case allWeekdays:
		text = onDays
	case allDays:
		text = "on " + listWords(named)
	case either:
		text = onDays + " or on " + listWords(named)
	default:
		text = onDays + " if that is " + joinWords(named, " or ")
	}
	if months.size() < 12 {
		text += ", in " + listWords(months.words(func(n int64) string { return time.Month(n).String() }))
	}
	return text
}

var alternateDays = map[set]string{0xAAAAAAAA: "the odd days", 0x55555554: "the even days"}

func (d dayFields) dayWords(plain set) []string {
	items := plain.words(ordinal)
	if name, ok := alternateDays[plain]; ok {
		items = []string{name}
	}
	for item := range strings.SplitSeq(d.day, ",") {
		switch day, err := strconv.ParseInt(strings.TrimSuffix(item, "W"), 10, 64); {
		case item == "L":
			items = append(items, "the last day")
		case item == "LW":
			items = append(items, "the last weekday")
		case err == nil && strings.HasSuffix(item, "W"):
			items = append(items, "the weekday nearest "+ordinal(day))
		}
	}
	return items
}

var ordinalEndings = map[int64]string{1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}

func ordinal(day int64) string { return "the " + digits(day) + cmp.Or(ordinalEndings[day], "th") }

var weekOfMonth = map[string]string{"1": "first", "2": "second", "3": "third", "4": "fourth", "5": "fifth", "L": "last"}

func (d dayFields) weekdayWords(plain set) []string {
	name := func(n int64) string { return time.Weekday(n % 7).String() }
	if plain.has(0) {
		plain ^= 1 | 1<<7 // Sunday comes last
	}
	items := plain.words(name)
	for item := range strings.SplitSeq(d.weekday, ",") {
		if weekday, week, ok := strings.Cut(item, "#"); ok {
			n, _ := strconv.ParseInt(weekday, 10, 64) // normalize wrote it
			items = append(items, "the "+weekOfMonth[week]+" "+name(n)+" of the month")
		}
	}
	return items
}
