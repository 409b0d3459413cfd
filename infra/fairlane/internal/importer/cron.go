package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

// The forms of Cloud Scheduler's older, English-like syntax that cron can say exactly.
var (
	weekly       = regexp.MustCompile(`^every ([a-z,]+) (\d\d?):(\d\d)$`)
	monthly      = regexp.MustCompile(`^([\d,]+) of ([a-z,]+) (\d\d?):(\d\d)$`)
	nthWeekday   = regexp.MustCompile(`^(\w+) ([a-z]+) of ([a-z,]+) (\d\d?):(\d\d)$`)
	synchronized = regexp.MustCompile(`^every (\d\d?) (minutes|mins|hours) synchronized$`)

	weekdays = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")
	months   = strings.Fields("january february march april may june july august september october november december")
	ordinals = strings.Fields("1st first 2nd second 3rd third 4th fourth 5th fifth")
)

func (c *conversion) cron() (string, error) {
	fields := strings.Fields(c.Schedule)
	text := strings.Join(fields, " ")
	if len(fields) == 5 && !strings.Contains(text, ":") && !strings.EqualFold(fields[0], "every") {
		// Cloud Scheduler counts from Sunday as 0, and takes either day field unless one is a bare star.
		spelled := schedule.Unambiguous(text)
		if spelled != text && fields[2] != "?" {
			c.note("schedule", "has a */step in one day field and limits the other, which Cloud Scheduler does not define: it becomes %q, so compare `fairlane next` with past runs", spelled)
		}
		return spelled, nil
	}
	if cron := fromEnglish(strings.ReplaceAll(strings.ToLower(text), ", ", ",")); cron != "" {
		return cron, nil
	}
	return "", invalid.Field("schedule", "%.80q has no exact equivalent in cron: write it with cron, or with every and start_at", text)
}

// fromEnglish turns "every monday 09:00" into "0 9 * * MON". It returns "" for a
// schedule that cron cannot say exactly.
func fromEnglish(text string) string {
	at := func(hour, minute, day, month, weekday string) string {
		if month == "" || weekday == "" {
			return ""
		}
		return fmt.Sprintf("%d %d %s %s %s", number(minute), number(hour), day, month, weekday)
	}
	if m := weekly.FindStringSubmatch(text); m != nil {
		return at(m[2], m[3], "*", "*", abbreviated(m[1], "day", weekdays))
	}
	if m := monthly.FindStringSubmatch(text); m != nil {
		return at(m[3], m[4], m[1], abbreviated(m[2], "month", months), "*")
	}
	if m := nthWeekday.FindStringSubmatch(text); m != nil {
		if nth, day := slices.Index(ordinals, m[1]), abbreviated(m[2], "", weekdays); nth >= 0 && day != "" {
			return at(m[4], m[5], "*", abbreviated(m[3], "month", months), fmt.Sprintf("%s#%d", day, nth/2+1))
		}
	}
	if m := synchronized.FindStringSubmatch(text); m != nil {
		switch n := number(m[1]); {
		case n > 0 && n < 24 && 24%n == 0 && m[2] == "hours":
			return fmt.Sprintf("0 */%d * * *", n)
		case n > 0 && n < 60 && 60%n == 0 && m[2] != "hours":
			return fmt.Sprintf("*/%d * * * *", n)
		}
	}
	return ""
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // the patterns match one or two digits
	return n
}

// abbreviated turns "monday,fri" into "MON,FRI", and the word for all of them, such
// as "day", into "*". It returns "" if a name is unknown.
func abbreviated(list, all string, known []string) string {
	if list == all {
		return "*"
	}
	names := strings.Split(list, ",")
	for i, name := range names {
		if !slices.ContainsFunc(known, func(full string) bool { return name == full || name == full[:3] }) {
			return ""
		}
		names[i] = strings.ToUpper(name[:3])
	}
	return strings.Join(names, ",")
}
