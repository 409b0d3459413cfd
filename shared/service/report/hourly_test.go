package report_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/latency"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestHoursShareReads(t *testing.T) {
	for name, test := range map[string]struct {
		hours, mostTrips int
		rowsOf           func(hoursAgo int) int
	}{
		"busy":  {48, 16, func(ago int) int { return []int{300, 300, 0, 260, 450, 250}[ago%6] }},
		"quiet": {600, 5, func(ago int) int { return ago % 3 }},
		"once busy": {100, 20, func(ago int) int {
			if ago >= 70 {
				return 300
			}
			return 1
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			sys, s := newSystem(t)
			var stored int64
			for ago := range test.hours {
				stored += int64(test.rowsOf(ago))
				fill(sys, test.rowsOf(ago), func(tx table.Writer, i int) {
					store.Histograms.Put(tx, &store.Histogram{
						Scope: store.PoolScope(wire.DefaultPool), Minute: after(-time.Duration(60*ago+60-i%60) * time.Minute),
						Class: store.WithinQuota, Shard: i, Attempts: 1,
					})
				})
			}
			s.Store.DB = latency.DB{DB: s.Store.DB}
			began := time.Now()
			got := must(s.PoolLateness(t.Context(), wire.DefaultPool, "", report.Window{From: after(-time.Duration(test.hours) * time.Hour)}))
			if trips := int(time.Since(began) / latency.Read); got.Scheduled.Count != stored || trips > test.mostTrips {
				t.Errorf("%s: counted %d of %d attempts in %d round trips", name, got.Scheduled.Count, stored, trips)
			}
			if !slices.IsSortedFunc(got.Scheduled.Series, func(a, b wire.LatenessPoint) int { return a.At.Compare(b.At) }) {
				t.Errorf("%s: the series is out of order", name)
			}
		})
	}
}
