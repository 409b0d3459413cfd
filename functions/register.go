// Package functions holds the entry points of Fairlane's four HTTP functions, which share nothing but
// Spanner, Cloud Tasks and Pub/Sub. Each has a package below this one:
//
//   - dispatch: Cloud Scheduler ticks it, and it decides which fires start.
//   - attempt: Cloud Tasks calls it, and it calls the fires' targets.
//   - lateness: Pub/Sub pushes attempt events to it, and it adds them to the histograms.
//   - api: users call it. It serves the REST API and the console.
//
// On its first request a function reads its [Settings] from the environment, [Connect] opens its
// clients, and [NewHandler] builds its handler from them.
package functions

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	framework "github.com/GoogleCloudPlatform/functions-framework-go/functions"
	"github.com/caarlos0/env/v11"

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
		framework.HTTP(string(name), connectOnFirstRequest(name))
	}
}

// connectOnFirstRequest does not connect in init, because every function's process registers all four.
// If connecting fails, the next request tries again.
func connectOnFirstRequest(name Name) http.HandlerFunc {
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
		return nil, errors.New("SPANNER_EMULATOR_HOST is not set, though another emulator's host is")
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
	prepareCtx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	// Data of another format is a refusal. The function still starts, and refuses each transaction until
	// the data has been migrated.
	err = store.Prepare(prepareCtx, db)
	if _, refused := errors.AsType[*refuse.Error](err); refused {
		slog.ErrorContext(ctx, "function cannot use the data", "function", name, "error", err)
	} else if err != nil {
		return nil, err
	}
	var options Options
	if settings.Metrics == "cloud" && !settings.emulated() && (name == Dispatch || name == Lateness) {
		if options.Metrics, err = telemetry.NewCloud(ctx, settings.Project, string(name)); err != nil {
			return nil, err
		}
	}
	if f, err = Connect(ctx, name, settings, options, db); err != nil {
		return nil, err
	}
	if name == API {
		go budget.LimitHeap(ctx)
	}
	if options.Metrics != nil {
		go flushBeforeExit(ctx, options.Metrics)
	}
	return f, nil
}

// flushBeforeExit exports the last metrics in the 10 s that Cloud Run allows after SIGTERM.
func flushBeforeExit(ctx context.Context, metrics *telemetry.Metrics) {
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	<-terminated.Done()
	stop()
	metrics.FlushLast(ctx)
	os.Exit(0)
}
