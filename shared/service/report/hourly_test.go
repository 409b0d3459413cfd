package report_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/latency"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestBusyHoursShareARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hours = 48
		sys, s := newSystem(t)
		var stored int64
		for hour := range hours {
			rows := []int{300, 300, 0, 260, 450, 250}[hour%6]
			stored += int64(rows)
			fill(sys, rows, func(tx table.Writer, i int) {
				store.Histograms.Put(tx, &store.Histogram{
					Scope: store.PoolScope(wire.DefaultPool), Minute: after(-time.Duration(hour+1) * time.Hour), Class: store.WithinQuota, Shard: i, Attempts: 1,
				})
			})
		}
		s.Store.DB = latency.DB{DB: s.Store.DB}
		began := time.Now()
		got := must(s.PoolLateness(t.Context(), wire.DefaultPool, "", report.Window{From: after(-hours * time.Hour)}))
		if trips := time.Since(began) / latency.Read; got.Scheduled.Count != stored || trips > 16 {
			t.Errorf("counted %d of %d attempts in %d round trips", got.Scheduled.Count, stored, trips)
		}
	})
}
