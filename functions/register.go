// Package functions registers Fairlane's four HTTP functions, and wires each to
// its clients. They share nothing but Spanner, Cloud Tasks and Pub/Sub.
package functions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	framework "github.com/GoogleCloudPlatform/functions-framework-go/functions"
	"github.com/caarlos0/env/v11"

	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
	"github.com/fairlane-scheduler/fairlane/shared/engine/runner"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// Name is a function's entry point.
type Name string

// The four functions.
const (
	Dispatch Name = "dispatch"
	Attempt  Name = "attempt"
	Lateness Name = "lateness"
	API      Name = "api"
)

// Names lists the functions.
var Names = []Name{Dispatch, Attempt, Lateness, API}

func init() {
	for _, name := range Names {
		framework.HTTP(string(name), lazily(name))
	}
}

// lazily connects on the first request, since every function's process runs
// every init. It tries again on the next request if that fails.
func lazily(name Name) http.HandlerFunc {
	var mu sync.Mutex
	var function *Function
	connect := func() (_ *Function, err error) {
		mu.Lock()
		defer mu.Unlock()
		if function == nil {
			slog.SetDefault(telemetry.NewLogger(os.Stderr))
			function, err = fromEnvironment(context.Background(), name)
		}
		return function, err
	}
	return func(w http.ResponseWriter, r *http.Request) {
		f, err := connect()
		if err != nil {
			slog.ErrorContext(r.Context(), "function cannot start", "function", name, "error", err)
			http.Error(w, "the function cannot start; its log says why", http.StatusServiceUnavailable)
			return
		}
		f.ServeHTTP(w, r)
	}
}

func fromEnvironment(ctx context.Context, name Name) (f *Function, err error) {
	settings, err := env.ParseAs[Settings]()
	if err != nil {
		return nil, err
	}
	if settings.emulated() && settings.SpannerEmulator == "" {
		return nil, fmt.Errorf("SPANNER_EMULATOR_HOST is not set, though another emulator's host is")
	}
	db, err := spannerdb.Open(ctx, spannerdb.Options{
		Database: settings.Database, EmulatorHost: settings.SpannerEmulator, Schemas: store.Schemas(),
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = db.Close() // the error that matters is the one being returned
		}
	}()
	preparing, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	// On data of another format the function starts, and refuses each transaction until that changes.
	err = store.Prepare(preparing, db)
	if _, refused := errors.AsType[*refuse.Error](err); refused {
		slog.ErrorContext(ctx, "function cannot use the data", "function", name, "error", err)
	} else if err != nil {
		return nil, err
	}
	host := Host{DB: db, Timing: dispatcher.DefaultTiming, ClaimLease: runner.DefaultLease}
	if settings.Metrics == "cloud" && !settings.emulated() && (name == Dispatch || name == Lateness) {
		if host.Metrics, err = telemetry.NewCloud(ctx, settings.Project, string(name)); err != nil {
			return nil, err
		}
	}
	if f, err = Build(ctx, name, settings, host); err != nil {
		return nil, err
	}
	if name == API {
		go budget.LimitHeap(ctx)
	}
	if host.Metrics != nil {
		go flushBeforeExit(ctx, host.Metrics)
	}
	return f, nil
}

// flushBeforeExit uses the 10 s that Cloud Run allows after SIGTERM.
func flushBeforeExit(ctx context.Context, metrics *telemetry.Metrics) {
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	<-terminated.Done()
	stop()
	metrics.FlushLast(ctx)
	os.Exit(0)
}
