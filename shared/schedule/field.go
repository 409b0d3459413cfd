package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A field is one position in a cron expression. It holds the syntax that we
// promise: the library accepts more, such as ranges that wrap around, and its
// errors do not say which field is wrong.
type field struct {
	name     string
	min, max int
	maxStep  int
	names    []string // of min, min+1, ...
}

var (
	dayOfMonth = &field{name: "day of month", min: 1, max: 31, maxStep: 31}
	dayOfWeek  = &field{name: "day of week", max: 7, maxStep: 7, names: strings.Fields("SUN MON TUE WED THU FRI SAT")}

	fields = [...]*field{
		{name: "second", max: 59, maxStep: 60},
		{name: "minute", max: 59, maxStep: 60},
		{name: "hour", max: 23, maxStep: 24},
		dayOfMonth,
		{name: "month", min: 1, max: 12, maxStep: 12, names: strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")},
		dayOfWeek,
	}
)

// normalize checks a field's text and returns it in the library's spelling.
func (f *field) normalize(text string) (string, error) {
	items := strings.Split(strings.ToUpper(text), ",")
	for i, item := range items {
		var err error
		if items[i], err = f.item(item); err != nil {
			return "", fmt.Errorf("in %q, %w", text, err)
		}
	}
	return strings.Join(items, ","), nil
}

func (f *field) item(text string) (string, error) {
	switch {
	case text == "?" && (f == dayOfMonth || f == dayOfWeek):
		return "*", nil
	case f == dayOfMonth && (text == "L" || text == "LW"):
		return text, nil
	case f == dayOfMonth && strings.HasSuffix(text, "W"):
		day, err := f.value(strings.TrimSuffix(text, "W"))
		return fmt.Sprintf("%dW", day), err
	case f == dayOfWeek && strings.Contains(text, "#"):
		return nthWeekday(text)
	case f == dayOfWeek && strings.HasSuffix(text, "L"):
		weekday, err := f.value(strings.TrimSuffix(text, "L"))
		return fmt.Sprintf("%d#L", weekday), err
	}

	text, stepText, stepped := strings.Cut(text, "/")
	values, err := f.values(text)
	if err != nil || !stepped {
		return values, err
	}
	step, ok := number(stepText, 1, f.maxStep)
	if !ok {
		return "", fmt.Errorf("the step %q is not a number from 1 to %d", stepText, f.maxStep)
	}
	return fmt.Sprintf("%s/%d", values, step), nil
}

// values reads a star, one value or a range.
func (f *field) values(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	lowText, highText, isRange := strings.Cut(text, "-")
	low, err := f.value(lowText)
	if err != nil || !isRange {
		return strconv.Itoa(low), err
	}
	high, err := f.value(highText)
	if err != nil {
		return "", err
	}
	if f == dayOfWeek && high == 0 && low > 0 {
		high = 7 // FRI-SUN
	}
	if low > high {
		return "", fmt.Errorf("the range %s is reversed; write it as two ranges with a comma", text)
	}
	return fmt.Sprintf("%d-%d", low, high), nil
}

func (f *field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.min + i, nil
	}
	if n, ok := number(text, f.min, f.max); ok {
		return n, nil
	}
	if f.names != nil {
		return 0, fmt.Errorf("%q is not a number from %d to %d or a name from %s to %s", text, f.min, f.max, f.names[0], f.names[len(f.names)-1])
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d", text, f.min, f.max)
}

// nthWeekday reads MON#2.
func nthWeekday(text string) (string, error) {
	weekdayText, nthText, _ := strings.Cut(text, "#")
	weekday, err := dayOfWeek.value(weekdayText)
	if err != nil {
		return "", err
	}
	nth, ok := number(nthText, 1, 5)
	if !ok {
		return "", fmt.Errorf("%q after # is not a number from 1 to 5", nthText)
	}
	return fmt.Sprintf("%d#%d", weekday, nth), nil
}

// number reads digits, without a sign, that lie in [low, high].
func number(text string, low, high int) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 8)
	return int(n), err == nil && low <= int(n) && int(n) <= high
}
