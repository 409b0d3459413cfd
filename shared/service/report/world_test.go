package report_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/service/report/reporttest"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const acme = reporttest.Tenant

var (
	every  = reporttest.Every
	paused = reporttest.Paused
)

func newWorld(t testing.TB) (*reporttest.World, report.Service) {
	db, err := embedded.Open(embedded.Options{Schemas: store.Schemas()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	w := reporttest.New(t, db)
	return w, report.Service{Store: w.Store}
}

// after is a time counted from the world's start.
func after(d time.Duration) time.Time { return reporttest.Start.Add(d) }

func always(status int) func(fire.ID) int { return func(fire.ID) int { return status } }

func must[T any](answer T, err error) T {
	if err != nil {
		panic(err)
	}
	return answer
}
