package schedule_test

import (
	"regexp"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/schedule"
)

var quoted = regexp.MustCompile(`"([^"]+)"`)

func TestAmbiguousCronIsRefusedWithBothReadings(t *testing.T) {
	for _, c := range []struct{ cron, theirs, ours string }{
		{"0 30 17 ? * 2#3", "0 30 17 ? * MON#3", "0 30 17 ? * TUE#3"},
		{"0 15 10 ? * 6l", "0 15 10 ? * FRIL", "0 15 10 ? * SATL"},
		{"0 0 9 ? * 2-6", "0 0 9 ? * MON-FRI", "0 0 9 ? * TUE-SAT"},
		{"0 0 9 ? * 1,7", "0 0 9 ? * SUN,SAT", "0 0 9 ? * MON,SUN"},
		{"0 0 9 ? * 1/2", "0 0 9 ? * SUN/2", "0 0 9 ? * MON/2"},
		{"0 0 9 ? * 7/2", "0 0 9 ? * SAT/2", "0 0 9 ? * SUN"},
		{"0 0 9 ? * MON,06", "0 0 9 ? * MON,FRI", "0 0 9 ? * MON,SAT"},
		{"TZ=Asia/Tokyo 0 9 ? * 1", "TZ=Asia/Tokyo 0 9 ? * SUN", "TZ=Asia/Tokyo 0 9 ? * MON"},
		{"0 0 */2 * 3", "0 0 */2 * +3", "0 0 1-31/2 * 3"},
		{"0 0 1-7 * */7", "0 0 1-7 * +*/7", "0 0 1-7 * SUN-SAT/7"},
		{"0 0 0 */5,L Oct */2", "0 0 0 */5,L Oct +*/2", "0 0 0 1-31/5,L Oct SUN-SAT/2"},
		{"0 0 */2 * 0-6", "0 0 */2 * +0-6", "0 0 1-31/2 * 0-6"},
	} {
		spec := schedule.Spec{Cron: c.cron}
		err := spec.CheckUnambiguous(schedule.Spec{Cron: "@daily"})
		if fieldOf(err) != "cron" {
			t.Errorf("%s: error = %v", c.cron, err)
			continue
		}
		offered := quoted.FindAllStringSubmatch(err.Error(), -1)
		if len(offered) != 2 || offered[0][1] != c.theirs || offered[1][1] != c.ours || schedule.Unambiguous(c.cron) != c.ours {
			t.Errorf("%s: %v", c.cron, err)
		}
		for _, cron := range []string{c.theirs, c.ours} {
			other := schedule.Spec{Cron: cron}
			if err := other.CheckUnambiguous(schedule.Spec{}); err != nil || other.Equal(spec) != (cron == c.ours) {
				t.Errorf("%s, offered for %s: equal = %t, error = %v", cron, c.cron, other.Equal(spec), err)
			}
		}
		if err := spec.CheckUnambiguous(schedule.Spec{Cron: " " + c.cron}); err != nil {
			t.Errorf("%s, stored already: %v", c.cron, err)
		}
	}
}

func TestCronWithOneReadingIsAccepted(t *testing.T) {
	for _, cron := range []string{
		"@weekly", "0 9 * * 1-5", "0 0 9 * * 1", "0 0 * * 5L", "0 0 * * 2#3", "0 0 13 * 5", "0 0 */2 * *", "0 0 * * */2", "0 0 */1 * 3",
		"0 0 0 */2 * ?", "0 0 9 ? * MON#2", "0 0 9 ? * */2", "0 0 9 ? * 1-7", "0 0 9 ? * 0,3", "0 0 9 ? * 0#2", "0 0 5,*/2 * 3",
	} {
		spec := schedule.Spec{Cron: cron}
		mustNew(t, spec)
		if err := spec.CheckUnambiguous(schedule.Spec{}); err != nil || schedule.Unambiguous(cron) != cron {
			t.Errorf("%s: %v", cron, err)
		}
	}
}

func TestAPlusWantsBothDayFields(t *testing.T) {
	for cron, want := range map[string]int64{
		"0 0 */2 * +3": 27, "0 0 1-31/2 * 3": 211, "0 0 13 * +FRI": 1, "0 0 1-7 * +MON": 12, "0 0 * * +MON": 52, "0 0 L * +SUN": 3,
	} {
		if got := mustNew(t, schedule.Spec{Cron: cron}).Count(at("2027-01-01T00:00:00Z"), at("2027-12-31T00:00:00Z")); got != want {
			t.Errorf("%s fires %d times in 2027, want %d", cron, got, want)
		}
	}
	for _, cron := range []string{"0 0 1 * +MON#2", "0 0 LW * +SUN", "0 0 1 * +", "0 0 1 * ++1", "0 0 +1 * 1"} {
		if _, err := schedule.New(schedule.Spec{Cron: cron}, testTrigger); fieldOf(err) != "cron" {
			t.Errorf("%s: error = %v", cron, err)
		}
	}
}
