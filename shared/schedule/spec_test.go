package schedule_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

func decode(t *testing.T, body string) schedule.Spec {
	t.Helper()
	var spec schedule.Spec
	if err := json.Unmarshal([]byte("{"+body+"}"), &spec); err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return spec
}

func TestRefusals(t *testing.T) {
	const march, april = `"2027-03-01T00:00:00Z"`, `"2027-04-01T00:00:00Z"`
	for _, c := range []struct{ body, field, says string }{
		{``, "cron", "set one of"},
		{`"cron": " "`, "cron", "five fields"},
		{`"cron": "* * * * * * 2027"`, "cron", "not 7"},
		{`"cron": "61 * * * * *"`, "cron", "second field"},
		{`"cron": "*/61 * * * *"`, "cron", "minute field"},
		{`"cron": "+5 * * * *"`, "cron", "minute field"},
		{`"cron": "? * * * *"`, "cron", "minute field"},
		{`"cron": "0 22-2 * * *"`, "cron", `hour field: in "22-2", the range 22-2 is reversed`},
		{`"cron": "0 0 * NOV-FEB *"`, "cron", "month field"},
		{`"cron": "0 0 * * SAT-MON"`, "cron", "day of week field"},
		{`"cron": "0 0 * * */8"`, "cron", "day of week field"},
		{`"cron": "0 0 30 2 *"`, "cron", "never fire"},
		{`"cron": "0 0 31W 4,6 *"`, "cron", "never fire"},
		{`"cron": "@every 5m"`, "cron", "set every"},
		{`"cron": "` + strings.Repeat("1,", schedule.MaxCronLength) + `1 * * * *"`, "cron", "the limit is 800"},
		{`"cron": "TZ=Local @daily"`, "cron", "not an IANA time zone"},
		{`"cron": "TZ= @daily"`, "cron", "needs a zone"},
		{`"cron": "TZ=Asia/Tokyo @daily", "time_zone": "Europe/Paris"`, "time_zone", "only one"},
		{`"cron": "@daily", "time_zone": "Local"`, "time_zone", "not an IANA time zone"},
		{`"cron": "@daily", "time_zone": "localtime"`, "time_zone", "not an IANA time zone"},
		{`"every": "1h", "time_zone": "Mars/Olympus"`, "time_zone", "not an IANA time zone"},
		{`"cron": "@daily", "every": "1h"`, "every", "only one"},
		{`"every": "1h", "at": ` + march, "at", "only one"},
		{`"every": "999ms"`, "every", "at least 1s"},
		{`"every": "-1h"`, "every", "at least 1s"},
		{`"every": "1s1us"`, "every", "milliseconds"},
		{`"every": "1h", "jitter": "-1s"`, "jitter", "negative"},
		{`"at": "9999-12-31T23:00:00-05:00"`, "at", "9999"},
		{`"every": "1h", "start_at": "0000-06-01T00:00:00Z"`, "start_at", "9999"},
		{`"every": "1h", "end_at": "9999-12-31T23:00:00-05:00"`, "end_at", "9999"},
		{`"every": "1h", "start_at": ` + march + `, "end_at": ` + march, "end_at", "after start_at"},
		{`"cron": "@yearly", "start_at": ` + march + `, "end_at": ` + april, "end_at", "never fire"},
		{`"at": ` + march + `, "start_at": ` + april, "at", "never fire"},
		{`"at": ` + march + `, "end_at": ` + march, "at", "never fire"},
	} {
		_, err := schedule.New(decode(t, c.body), testTrigger)
		if fieldOf(err) != c.field || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.80s: error = %v, want %s: ...%s...", c.body, err, c.field, c.says)
		}
	}
}

func TestEqual(t *testing.T) {
	// Specs are equal within a group, and never across groups.
	groups := [][]string{
		{
			`"cron": "0 0 * * *"`, `"cron": " @Daily\t"`, `"cron": "0  0 00 ? 1-12 sun-sat"`, `"cron": "tz=utc @midnight"`,
			`"cron": "@daily", "time_zone": "utc", "jitter": "1m"`, `"cron": "@daily", "time_zone": "Etc/UTC"`,
		},
		{`"cron": "@daily", "jitter": "0s"`},
		{
			`"cron": "@daily", "time_zone": "Europe/London"`, `"cron": "@daily", "time_zone": "europe/london"`,
			`"cron": "CRON_TZ=Europe/London @daily"`, `"cron": "CRON_TZ=Europe/London @daily", "time_zone": "UTC"`,
			`"cron": "CRON_TZ=Europe/London @daily", "time_zone": "EUROPE/LONDON"`,
		},
		{`"cron": "5/15 * * * *"`, `"cron": "5-59/15 * * * *"`, `"cron": "50,35,20,5 */1 * * *"`},
		{`"cron": "*/60 */24 * * fri-sun"`, `"cron": "0 0 * * 5-7"`, `"cron": "0 0 * * 0,5,6"`},
		{`"cron": "0 0 L 1 *"`, `"cron": "0 0 31 jan *"`},
		{`"cron": "0 0 * * 5L"`, `"cron": "0 0 ? * fril"`},
		{`"cron": "@daily", "start_at": "2027-03-01T00:00:00Z"`, `"cron": "@daily", "start_at": "2027-03-01T01:00:00+01:00"`},
		{`"cron": "@daily", "end_at": "2027-03-01T00:00:00Z"`},
		{`"every": "24h"`, `"every": "1d", "time_zone": "Etc/GMT-9"`},
		{`"every": "1d", "time_zone": "Europe/Paris"`},
		{`"every": "25h"`, `"every": "25h", "time_zone": "Europe/Paris"`},
		{`"every": "24h", "start_at": "2027-03-01T00:00:00Z"`},
		{`"at": "2027-03-01T00:00:00Z"`, `"at": "2027-02-28T19:00:00-05:00"`},
		{`"at": "2027-03-01T00:00:00.001Z"`},
	}
	for i, group := range groups {
		for j, other := range groups {
			for _, a := range group {
				for _, b := range other {
					if got := decode(t, a).Equal(decode(t, b)); got != (i == j) {
						t.Errorf("{%s}.Equal({%s}) = %t", a, b, got)
					}
				}
			}
		}
	}
	if good, bad := decode(t, groups[0][0]), (schedule.Spec{}); good.Equal(bad) || bad.Equal(good) {
		t.Error("an invalid spec equals a valid one")
	}
}

func TestInstants(t *testing.T) {
	for name, c := range map[string]struct {
		body, after, want string
		ends              bool
	}{
		"a skipped wall time fires at the end of the gap": {
			body: `"cron": "30 2 * * *", "time_zone": "America/New_York"`, after: "2027-03-13T12:00:00Z",
			want: "2027-03-14T07:00:00Z 2027-03-15T06:30:00Z",
		},
		"a gap and its end fire once together": {
			body: `"cron": "0,30 2,3 * * *", "time_zone": "America/New_York"`, after: "2027-03-13T12:00:00Z",
			want: "2027-03-14T07:00:00Z 2027-03-14T07:30:00Z 2027-03-15T06:00:00Z",
		},
		"a repeated wall time fires the first time": {
			body: `"cron": "30 1 * * *", "time_zone": "America/New_York"`, after: "2027-11-06T12:00:00Z",
			want: "2027-11-07T05:30:00Z 2027-11-08T06:30:00Z",
		},
		"all 24 hours go by elapsed time": {
			body: `"cron": "30 * * * *", "time_zone": "America/New_York"`, after: "2027-11-07T05:00:00Z",
			want: "2027-11-07T05:30:00Z 2027-11-07T06:30:00Z 2027-11-07T07:30:00Z",
		},
		"a skipped midnight": {
			body: `"cron": "0 0 * * *", "time_zone": "America/Santiago"`, after: "2027-09-04T12:00:00Z",
			want: "2027-09-05T04:00:00Z 2027-09-06T03:00:00Z",
		},
		"a leap day":             {body: `"cron": "0 0 29 2 *"`, after: "2027-01-01T00:00:00Z", want: "2028-02-29T00:00:00Z"},
		"2100 has no leap day":   {body: `"cron": "0 0 29 2 *"`, after: "2096-03-01T00:00:00Z", want: "2104-02-29T00:00:00Z"},
		"forty years between":    {body: `"cron": "0 0 * 2 SUN#5"`, after: "2088-03-01T00:00:00Z", want: "2128-02-29T00:00:00Z"},
		"today's time is passed": {body: `"cron": "0 10 * * *"`, after: "2027-01-04T14:00:00Z", want: "2027-01-05T10:00:00Z"},
		"the day fields are ORed": {
			body: `"cron": "0 0 13 * FRI"`, after: "2027-01-07T00:00:00Z",
			want: "2027-01-08T00:00:00Z 2027-01-13T00:00:00Z 2027-01-15T00:00:00Z",
		},
		"start is inclusive and end exclusive": {
			body:  `"cron": "@daily", "start_at": "2027-02-01T00:00:00Z", "end_at": "2027-02-03T00:00:00Z"`,
			after: "0001-01-01T00:00:00Z", want: "2027-02-01T00:00:00Z 2027-02-02T00:00:00Z", ends: true,
		},
		"time ends with 9999": {
			body: `"cron": "0 18,19 * * *", "time_zone": "America/New_York"`, after: "9999-12-31T12:00:00Z",
			want: "9999-12-31T23:00:00Z", ends: true,
		},
		"every counts from creation": {
			body: `"every": "168h"`, after: "2020-01-01T00:00:00Z",
			want: "2027-01-08T12:00:00Z 2027-01-15T12:00:00Z 2027-01-22T12:00:00Z",
		},
		"every ignores when it is asked": {body: `"every": "168h"`, after: "2027-01-10T03:04:05Z", want: "2027-01-15T12:00:00Z"},
		"every centuries on":             {body: `"every": "1d"`, after: "5000-01-01T00:00:00Z", want: "5000-01-01T12:00:00Z"},
		"every begins at start_at": {
			body: `"every": "1500ms", "start_at": "2027-02-01T00:00:00Z", "end_at": "2027-02-01T00:00:03Z"`, after: "2020-01-01T00:00:00Z",
			want: "2027-02-01T00:00:00Z 2027-02-01T00:00:01.5Z", ends: true,
		},
		"at is rounded up": {
			body: `"at": "2027-02-01T01:00:00.0001+01:00"`, after: "2020-01-01T00:00:00Z", want: "2027-02-01T00:00:00.001Z", ends: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustNew(t, decode(t, c.body))
			var want []time.Time
			for text := range strings.FieldsSeq(c.want) {
				want = append(want, at(text))
			}
			if err := checkNextInstants(s, at(c.after), want); err != nil {
				t.Error(err)
			}
			if next, more := s.Next(want[len(want)-1]); more == c.ends {
				t.Errorf("after the last: Next = %v, %t", next, more)
			}
		})
	}
}

func TestUnboundedReachesBeforeCreation(t *testing.T) {
	s := mustNew(t, schedule.Spec{Every: every(7 * time.Hour), EndAt: at("2027-01-02T00:00:00Z")})
	after := at("2027-01-01T00:00:00Z")
	want := []time.Time{at("2027-01-01T05:00:00Z"), at("2027-01-01T12:00:00Z"), at("2027-01-01T19:00:00Z"), at("2027-01-02T02:00:00Z")}
	if err := checkNextInstants(s.Unbounded(), after, want); err != nil {
		t.Error(err)
	}
	if err := checkNextInstants(s, after, want[2:3]); err != nil {
		t.Errorf("the original changed: %v", err)
	}
}

func TestCountOverAllOfTime(t *testing.T) {
	const days = 3652059 // in the years 1 to 9999
	s := mustNew(t, schedule.Spec{Cron: "30 2 * * *", TimeZone: "America/New_York"})
	if got := s.Count(time.Unix(-1<<60, 0), time.Unix(1<<60, 0)); got != days {
		t.Errorf("Count = %d, want one a day: %d", got, days)
	}
}

func TestShift(t *testing.T) {
	gap := schedule.Shift{Kind: schedule.ShiftGap, Instant: at("2027-03-14T07:00:00Z"), Wall: "2027-03-14 02:30:00"}
	repeat := schedule.Shift{Kind: schedule.ShiftRepeat, Instant: at("2027-11-07T05:30:00Z"), Wall: "2027-11-07 01:30:00"}
	var none schedule.Shift
	for _, c := range []struct {
		cron, t string
		want    schedule.Shift
	}{
		{"30 2 * * *", "2027-03-14T03:00:00-04:00", gap},
		{"30 2 * * *", "2027-03-14T02:30:00-05:00", gap},
		{"30 2 * * *", "2027-03-14T02:30:00-04:00", gap},
		{"30 2 * * *", "2027-03-14T04:00:00-04:00", none},
		{"30 2,3 * * *", "2027-03-14T03:30:00-04:00", none},
		{"0 3 * * *", "2027-03-14T03:00:00-04:00", none},
		{"30 * * * *", "2027-03-14T03:00:00-04:00", none},
		{"30 1 * * *", "2027-11-07T01:30:00-05:00", repeat},
		{"30 1 * * *", "2027-11-07T01:30:00-04:00", none},
		{"30 1 * * *", "2027-11-07T01:31:00-05:00", none},
		{"30 * * * *", "2027-11-07T01:30:00-05:00", none},
		{"30 1 * * *", "2028-11-05T01:30:00-05:00", none}, // past end_at
	} {
		s := mustNew(t, schedule.Spec{Cron: c.cron, TimeZone: "America/New_York", EndAt: at("2028-01-01T00:00:00Z")})
		if got, ok := s.Shift(at(c.t)); got != c.want || ok != (c.want != none) {
			t.Errorf("%s: Shift(%s) = %+v, %t; want %+v", c.cron, c.t, got, ok, c.want)
		}
	}
	if got, ok := mustNew(t, schedule.Spec{Every: every(time.Hour), TimeZone: "America/New_York"}).Shift(gap.Instant); ok {
		t.Errorf("every: Shift = %+v", got)
	}
}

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
