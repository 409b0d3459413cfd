package cli

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const zoneFlag = "time-zone"

// moment reads a time as people type it. Its zone may come from a later flag, or
// from a stored trigger, so it takes effect only in placeTimes.
func moment(s string) (any, error) { return span.ReadMoment(s, time.Now()) }

func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Var(&flagValue{parse: moment, set: func(value any) { *t, _ = value.(time.Time) }}, name, usage)
	addZoneFlag(cmd)
}

func addZoneFlag(cmd *cobra.Command) {
	if cmd.Flags().Lookup(zoneFlag) == nil {
		cmd.Flags().String(zoneFlag, "", "the `zone` of times without an offset (default the trigger's, or else UTC)")
	}
}

func periodFlags(cmd *cobra.Command, p *client.Period) *cobra.Command {
	timeFlag(cmd, &p.From, "from", "the `time` at which the period starts")
	timeFlag(cmd, &p.To, "to", "the `time` before which it ends")
	return cmd
}

// placeTimes gives a command's time flags their values. A time without an offset
// is read in the zone of the stored schedule, as far as the flags leave it alone.
func placeTimes(cmd *cobra.Command, stored func() (schedule.Spec, error)) (err error) {
	times, needsZone := map[*flagValue]span.Moment{}, false
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if v, ok := f.Value.(*flagValue); ok {
			if m, ok := v.value.(span.Moment); ok {
				times[v], needsZone = m, needsZone || m.Wall
			}
		}
	})
	var was schedule.Spec
	if stored != nil && needsZone {
		if was, err = stored(); err != nil {
			return err
		}
	}
	clock, err := zoneAfterFlags(cmd, was).Clock()
	if err != nil {
		return err
	}
	if old, _ := was.Clock(); old == clock && !clock.IsUTC() && !cmd.Flags().Changed(zoneFlag) {
		cmd.PrintErrf("Times without an offset are read in %s, the trigger's zone.\n", clock.Location())
	}
	for v, m := range times {
		v.set(clock.Read(m))
	}
	return nil
}

// zoneAfterFlags returns the fields that name a schedule's zone, as the flags would leave them.
func zoneAfterFlags(cmd *cobra.Command, spec schedule.Spec) schedule.Spec {
	given := func(name string) (string, bool) {
		if !cmd.Flags().Changed(name) {
			return "", false
		}
		return cmd.Flag(name).Value.String(), true
	}
	zone, hasZone := given(zoneFlag)
	if hasZone {
		spec.TimeZone = zone
	}
	// A CRON_TZ= gives way to a new schedule or, where there can be none, to the flag.
	if defines := cmd.Flags().Lookup("cron") != nil; defines && changesKind(cmd) || !defines && hasZone {
		spec.Cron, _ = given("cron")
	}
	return spec
}

var scheduleKinds = []string{"cron", "every", "at"}

func changesKind(cmd *cobra.Command) bool {
	return slices.ContainsFunc(scheduleKinds, cmd.Flags().Changed)
}

// storedSchedule returns that of the trigger that a command is about, or none.
func (c call) storedSchedule() (schedule.Spec, error) {
	var name string
	if strings.Contains(c.cmd.Use, "TRIGGER") {
		name = c.optional(1, "")
	} else if c.cmd.Flags().Changed("trigger") {
		name = c.flag("trigger")
	}
	if name == "" {
		return schedule.Spec{}, nil
	}
	t, err := c.Trigger(c.ctx, c.args[0], name)
	if client.StatusOf(err) == http.StatusNotFound { // its history may still be there
		c.cmd.PrintErrln("There is no such trigger to take a zone from: the default is UTC.")
		return schedule.Spec{}, nil
	}
	return t.Spec, err
}
