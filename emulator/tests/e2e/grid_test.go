package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
	"github.com/fairlane-scheduler/fairlane/emulator/stack"
)

func TestGridExample(t *testing.T) {
	onBothBackends(t, stack.Options{}, func(t *testing.T, s *system) {
		grid := processtest.Run(t, map[string]string{"FAIRLANE_URL": s.URL, "FAIRLANE_KEY": s.AdminKey}, program(t, "docs/examples/grid"))
		must(t, grid.Wait())
		output := grid.Output()
		t.Log("\n" + output)

		// Each pattern captures one figure, and they come in this order.
		for _, step := range []struct {
			pattern     string
			least, most float64
		}{
			{`workers: (\d+) for grid-big, 0 for`, 35, 36},
			{`all 3 started within \S+ while grid-big has (\d+) waiting`, 300, 465},
			{`attempt 1 held a slot for ([\d.]+)s: transient .*heartbeat`, 6, 60},
			{`attempt (\d+) held a slot for \S+ success`, 2, 8},
			{`workers: \d+ for grid-big, (\d+) for grid-rival`, 17, 19},
			{`workers: (\d+) for grid-big, (?:8|9|10) for grid-rival`, 26, 28},
			{`grid-small: (\d+) succeeded`, 3, 3},
			{`never asked for more than (\d+) at once`, 36, 40},
		} {
			match := regexp.MustCompile(step.pattern).FindStringSubmatchIndex(output)
			if match == nil {
				t.Fatalf("the output does not go on to %q", step.pattern)
			}
			figure := try(strconv.ParseFloat(output[match[2]:match[3]], 64)).or(t)
			expect(t, step.least <= figure && figure <= step.most, "%q: want %v to %v", output[match[0]:match[1]], step.least, step.most)
			output = output[match[1]:]
		}
	})
}
