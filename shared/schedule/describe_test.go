package schedule_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

func TestCronInWords(t *testing.T) {
	for cron, want := range map[string]string{
		"@daily":                 "at 00:00 every day",
		"* * * * *":              "every minute",
		"* * * * * *":            "every second",
		"*/10 5 * * * *":         "every 10 seconds of minute 5 of every hour",
		"15 * * * * *":           "at second 15 of every minute",
		"@hourly":                "at minute 0 of every hour",
		"*/15 9-17 * * 1-5":      "every 15 minutes of hours 9 to 17 on Monday to Friday",
		"*/25 * * * *":           "at minutes 0, 25 and 50 of every hour",
		"5 0 */12 * * 0,6":       "at 00:00:05 and 12:00:05 on Saturday and Sunday",
		"0 30 17 ? * 2#3":        "at 17:30 on the third Tuesday of the month",
		"0 0 * * 7L,1":           "at 00:00 on Monday and the last Sunday of the month",
		"0 0 13 * FRI":           "at 00:00 on the 13th of the month or on Friday",
		"0 0 13 * +FRI,SUN":      "at 00:00 on the 13th of the month if that is Friday or Sunday",
		"0 0 */10 * 3":           "at 00:00 on the 1st, the 11th, the 21st and the 31st of the month or on Wednesday",
		"0 0 */2 * +3":           "at 00:00 on the odd days of the month if that is Wednesday",
		"0 0 2/2 * *":            "at 00:00 on the even days of the month",
		"0 0 */1 * 3":            "at 00:00 on Wednesday",
		"0 0 1-31 * 3":           "at 00:00 every day",
		"0 0 2-4,L,LW,22W 1,3 *": "at 00:00 on the 2nd to the 4th, the last day, the last weekday and the weekday nearest the 22nd of the month, in January and March",
		"*/30 * * JUN-AUG *":     "every 30 minutes every day, in June to August",
		"0 0 L 2 FRI-SUN":        "at 00:00 on the last day of the month or on Friday to Sunday, in February",
	} {
		if got := (schedule.Spec{Cron: cron}).Words(time.Time{}); got != want+" (UTC)" {
			t.Errorf("%s:\n got %s\nwant %s", cron, got, want)
		}
	}
}

func TestZonesAndBoundsInWords(t *testing.T) {
	const newYork = `, "time_zone": "america/new_york"`
	for body, want := range map[string]string{
		`"cron": "CRON_TZ=asia/tokyo 0 9 * * *", "time_zone": "UTC"`: "at 09:00 every day (Asia/Tokyo)",
		`"cron": "@daily", "end_at": "2027-03-01T00:00:00Z"`:         "at 00:00 every day, ending before Monday 1 March 2027 at 00:00 (UTC)",
		`"every": "90m"`:           "every 1 hour and 30 minutes",
		`"every": "1h"` + newYork:  "every hour of elapsed time",
		`"every": "24h"` + newYork: "every day at 07:00 (America/New_York)",
		`"every": "14d", "start_at": "2027-02-01T13:00:00Z"` + newYork: "every 14 days at 08:00, from Monday 1 February 2027 at 08:00 (America/New_York)",
		`"at": "2027-11-07T06:30:00Z"` + newYork:                       "once, on Sunday 7 November 2027 at 01:30 -05:00 (America/New_York)",
		`"cron": "nonsense"`:                                           "",
	} {
		if got := decode(t, body).Words(testTrigger.Created); got != want {
			t.Errorf("%s:\n got %s\nwant %s", body, got, want)
		}
	}
	if got, want := decode(t, `"every": "7d"`).Words(time.Time{}), "every 7 days at the time of day when it is created (UTC)"; got != want {
		t.Errorf("before creation: %s", got)
	}
}

// Words that leave something out, or take "or" for "and", would fit two schedules.
func TestTheSameWordsMeanTheSameInstants(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	seen, repeats := map[string]schedule.Spec{}, 0
	for _, choices := range [][]string{
		{"0 * */30 5 0,30", "0 * */15 */25 5 0-59", "* 0 */12 9-17 */5 0-23", "*", "*", "*"},
		{"0", "0", "0", "* ? */1 */2 1-31 1-31/2 13 13,* L 13W", "* 2", "* ? */2 0-6 5 +5 5,* 5L +5L 5#2 +*"},
	} {
		for range 400 {
			var fields []string
			for _, options := range choices {
				all := strings.Fields(options)
				fields = append(fields, all[random.IntN(len(all))])
			}
			spec := schedule.Spec{Cron: strings.Join(fields, " ")}
			words := spec.Words(time.Time{})
			if other, ok := seen[words]; ok && words != "" && other != spec {
				if repeats++; !spec.Equal(other) {
					t.Errorf("%s and %s are both %q", spec.Cron, other.Cron, words)
				}
			}
			seen[words] = spec
		}
	}
	if repeats < 100 {
		t.Errorf("only %d pairs had the same words", repeats)
	}
}
