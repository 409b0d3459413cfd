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

// parseTime reads a time as people type it. Its zone may come from a later flag, or
// from a stored trigger, so it becomes a time.Time only in resolveTimeFlags.
func parseTime(s string) (any, error) { return span.ReadMoment(s, time.Now()) }

func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Var(&flagValue{parse: parseTime, set: func(value any) { *t, _ = value.(time.Time) }}, name, usage)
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

// resolveTimeFlags gives a command's time flags their values. A time without an offset
// is read in the zone that the flags name, or else in that of the stored schedule.
// stored is nil for a command without a server.
func resolveTimeFlags(cmd *cobra.Command, stored func() (schedule.Spec, error)) (err error) {
	times, needsZone := map[*flagValue]span.Moment{}, false
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if v, ok := f.Value.(*flagValue); ok {
			if m, ok := v.value.(span.Moment); ok {
				times[v], needsZone = m, needsZone || m.Wall
			}
		}
	})
	var storedSpec schedule.Spec
	if stored != nil && needsZone {
		if storedSpec, err = stored(); err != nil {
			return err
		}
	}
	clock, err := zoneAfterFlags(cmd, storedSpec).Clock()
	if err != nil {
		return err
	}
	if storedClock, _ := storedSpec.Clock(); storedClock == clock && !clock.IsUTC() && !cmd.Flags().Changed(zoneFlag) {
		cmd.PrintErrf("Times without an offset are read in %s, the trigger's zone.\n", clock.Location())
	}
	for v, m := range times {
		v.set(clock.Read(m))
	}
	return nil
}

// zoneAfterFlags returns the fields that name a schedule's zone, as the flags would leave them.
func zoneAfterFlags(cmd *cobra.Command, spec schedule.Spec) schedule.Spec {
	hasZone := cmd.Flags().Changed(zoneFlag)
	if hasZone {
		spec.TimeZone = cmd.Flag(zoneFlag).Value.String()
	}
	// The stored cron may name a zone with CRON_TZ=. That no longer counts if the flags
	// give a new schedule, or give --time-zone to a command that takes no schedule.
	if cron := cmd.Flag("cron"); cron != nil && hasScheduleFlag(cmd) {
		spec.Cron = cron.Value.String()
	} else if cron == nil && hasZone {
		spec.Cron = ""
	}
	return spec
}

var scheduleKinds = []string{"cron", "every", "at"}

func hasScheduleFlag(cmd *cobra.Command) bool {
	return slices.ContainsFunc(scheduleKinds, cmd.Flags().Changed)
}

// storedSchedule returns the schedule of the trigger that the command names, if any.
func (c apiCall) storedSchedule() (schedule.Spec, error) {
	var name string
	if strings.Contains(c.cmd.Use, "TRIGGER") {
		name = c.optionalArg(1, "")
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
