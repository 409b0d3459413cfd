// Package stack runs all of Fairlane in one process: the real functions and the
// real Google clients, talking to each other over loopback servers.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/pubsub"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/scheduler"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/tasks"
	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/runner"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	project     = "fairlane-local"
	eventsTopic = "projects/" + project + "/topics/fairlane-events"
	queuePrefix = "projects/" + project + "/locations/local/queues/fairlane-"
)

// Database is the one that the Google backend uses on its Spanner emulator.
const Database = "projects/" + project + "/instances/fairlane/databases/fairlane"

// Options configure a stack. Only Dir is required.
type Options struct {
	// Addr is where the API listens. The default is a free loopback port.
	Addr string
	// Dir holds the keys, and the embedded store.
	Dir     string
	Backend Backend
	// NoSync gives up surviving a power cut, but not a kill.
	NoSync bool
	// AdminKey defaults to one that is made once and kept in Dir.
	AdminKey string
	Grace    time.Duration
	// SpannerHost and PubSubHost name running emulators for the Google backend.
	// Without them it starts its own.
	SpannerHost, PubSubHost string

	// The rest is for tests and benchmarks.

	TaskFaults, PushFaults faults.Plan
	// WrapDB stands between the functions and the store.
	WrapDB func(table.DB) table.DB
	// Dispatchers is how many dispatchers each tick starts, as when ticks come twice.
	Dispatchers int
	Timing      dispatcher.Timing
	ClaimLease  time.Duration
	Order       fair.Order
}

// Stack is a running Fairlane.
type Stack struct {
	URL      string
	AdminKey string
	// EchoURL is a target that answers with what it was sent. It takes the query
	// parameters delay (a duration) and status.
	EchoURL string

	Store lifecycle.Store
	Tasks *tasks.Server
	// PubSub is nil on the Google backend.
	PubSub *pubsub.Server

	stops []func()
	// ballast is never touched, so it takes no memory. It keeps the collector
	// from running every few megabytes of a burst, while the heap is small.
	ballast []byte
}

// Start returns once fires can flow. ctx bounds only the starting.
func Start(ctx context.Context, o Options) (_ *Stack, err error) {
	s := &Stack{ballast: make([]byte, 32<<20)}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	settings := functions.Settings{
		Project: project, Database: Database, EventsTopic: eventsTopic, QueuePrefix: queuePrefix, AllowLoopback: true,
		Grace: cmp.Or(o.Grace, lifecycle.DefaultRules.Grace), Retention: lifecycle.DefaultRules.Retention,
	}
	if settings.SealKey, s.AdminKey, err = s.openFolder(o.Dir, o.AdminKey); err != nil {
		return nil, err
	}
	public, err := s.listen(cmp.Or(o.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	internal, err := s.listen("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.URL, s.EchoURL = urlOf(public), urlOf(public)+echoPath
	urlFor := func(name functions.Name) string { return urlOf(internal) + "/" + string(name) }
	settings.AdminKey, settings.APIURL, settings.AttemptURL = s.AdminKey, s.URL, urlFor(functions.Attempt)

	db, err := s.startBackend(ctx, o, &settings, urlFor(functions.Lateness))
	if err != nil {
		return nil, err
	}
	s.Store = lifecycle.Store{DB: db, Rules: lifecycle.Rules{Grace: settings.Grace, Retention: settings.Retention}}
	if err := s.prepareData(ctx, o, settings.SealKey); err != nil {
		return nil, err
	}
	if s.Tasks, err = tasks.Start(tasks.Config{Faults: o.TaskFaults}); err != nil {
		return nil, err
	}
	s.stops, settings.TasksEmulator = append(s.stops, s.Tasks.Stop), s.Tasks.Host

	if err := s.serveFunctions(ctx, o, settings, public, internal); err != nil {
		return nil, err
	}
	for range max(o.Dispatchers, 1) {
		ticker, err := scheduler.Start(scheduler.Config{URL: urlFor(functions.Dispatch), Pools: s.pools})
		if err != nil {
			return nil, err
		}
		s.stops = append(s.stops, ticker.Stop)
	}
	return s, s.awaitDispatcher(ctx)
}

// Stop ends everything that Start began, in reverse order.
func (s *Stack) Stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.stops = nil
}

func (s *Stack) serveFunctions(ctx context.Context, o Options, settings functions.Settings, public, internal net.Listener) error {
	metrics, prometheus, err := telemetry.NewPrometheus()
	if err != nil {
		return err
	}
	host := functions.Host{
		DB: s.Store.DB, Metrics: metrics, Order: o.Order,
		Timing: cmp.Or(o.Timing, dispatcher.DefaultTiming), ClaimLease: cmp.Or(o.ClaimLease, runner.DefaultLease),
	}
	if o.WrapDB != nil {
		host.DB = o.WrapDB(host.DB)
	}
	outside, inside := http.NewServeMux(), http.NewServeMux()
	outside.Handle("/metrics", prometheus)
	outside.HandleFunc(echoPath, echo)
	for _, name := range functions.Names {
		f, err := functions.Build(context.WithoutCancel(ctx), name, settings, host)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.stops = append(s.stops, func() { _ = f.Close() }) // nothing is buffered in a client
		if name == functions.API {
			outside.Handle("/", f)
		} else {
			inside.Handle("POST /"+string(name), f)
		}
	}
	s.serve(public, outside)
	s.serve(internal, inside)
	return nil
}

func (s *Stack) listen(addr string) (net.Listener, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	s.stops = append(s.stops, func() { _ = l.Close() }) // fails only if its server closed it first
	return l, nil
}

// serve runs a server whose stop cancels its requests, and waits for them, so
// that the dispatcher resigns and attempts are recorded before the store closes.
func (s *Stack) serve(l net.Listener, handler http.Handler) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !serving.TryRLock() {
				http.Error(w, "Fairlane is stopping", http.StatusServiceUnavailable)
				return
			}
			defer serving.RUnlock()
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10, // headers are parsed before any budget applies
	}
	go func() { _ = server.Serve(l) }() // returns ErrServerClosed
	s.stops = append(s.stops, func() {
		cancel()
		_ = server.Close()
		serving.Lock()
	})
}

func urlOf(l net.Listener) string {
	addr := l.Addr().(*net.TCPAddr) //nolint:forcetypeassert // listen opens only TCP
	if addr.IP.IsUnspecified() {
		return "http://127.0.0.1:" + strconv.Itoa(addr.Port)
	}
	return "http://" + addr.String()
}

func (s *Stack) pools(ctx context.Context) (names []string, err error) {
	err = s.Store.DB.View(ctx, func(r table.Reader) error {
		pools, err := store.Pools.Scan(store.SkipDamaged(r), table.Range{})
		for _, p := range pools {
			names = append(names, p.Name)
		}
		return err
	})
	return names, err
}

// awaitDispatcher waits until the default pool's lease is held. After a kill it
// may still be the dead dispatcher's, which runs out within seconds.
func (s *Stack) awaitDispatcher(ctx context.Context) error {
	deadline := time.Now().Add(30 * time.Second)
	for time.Now().Before(deadline) {
		var lease *store.Lease
		if err := s.Store.DB.View(ctx, func(r table.Reader) (err error) {
			lease, err = store.Leases.Get(r, store.DefaultPool)
			return err
		}); err != nil {
			return err
		}
		if lease != nil && lease.Until.After(time.Now()) {
			return nil
		}
		if span.Sleep(ctx, 5*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
	return errors.New("no dispatcher took the default pool within 30s")
}
