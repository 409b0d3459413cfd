package stack

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/pubsub"
	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/service/migrate"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Backend chooses what stands in for Spanner and Pub/Sub.
type Backend string

const (
	// Embedded, the default, is a durable store and a Pub/Sub of our own.
	Embedded Backend = "embedded"
	// Google is Google's emulators, which keep nothing when they stop.
	Google Backend = "google"
)

// startBackend opens the database, starts Pub/Sub with a subscription that pushes to pushURL, and puts
// the emulators' hosts in settings.
func (s *Stack) startBackend(ctx context.Context, o Options, settings *functions.Settings, pushURL string) (table.DB, error) {
	switch o.Backend {
	case Embedded, "":
		return s.startEmbedded(o, settings, pushURL)
	case Google:
		return s.startGoogle(ctx, o, settings, pushURL)
	default:
		return nil, fmt.Errorf("backend: %q is neither %s nor %s", o.Backend, Embedded, Google)
	}
}

func (s *Stack) startEmbedded(o Options, settings *functions.Settings, pushURL string) (table.DB, error) {
	db, err := embedded.Open(embedded.Options{Dir: filepath.Join(o.Dir, "store"), Sync: !o.NoSync, Schemas: store.Schemas()})
	if err != nil {
		return nil, err
	}
	s.closeOnStop(db)
	s.expireHourly(db)
	s.PubSub, err = pubsub.Start(pubsub.Config{Push: map[string]string{eventsTopic: pushURL}, Faults: o.PushFaults})
	if err != nil {
		return nil, err
	}
	s.stops, settings.PubSubEmulator = append(s.stops, s.PubSub.Stop), s.PubSub.Host
	return db, nil
}

// expireHourly deletes expired rows, as Spanner's row deletion policies do.
func (s *Stack) expireHourly(db *embedded.DB) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		// The first pass reads all history. It waits, so as not to slow the catch-up after a restart.
		for wait := 5 * time.Minute; span.Sleep(ctx, wait) == nil; wait = time.Hour {
			if err := db.Expire(ctx, time.Now()); err != nil && ctx.Err() == nil {
				slog.Warn("old history not deleted", "error", err)
			}
		}
	})
	s.stops = append(s.stops, func() { cancel(); running.Wait() })
}

func (s *Stack) startGoogle(ctx context.Context, o Options, settings *functions.Settings, pushURL string) (_ table.DB, err error) {
	if settings.SpannerEmulator, err = s.hostOrStart(ctx, o.SpannerHost, google.StartSpanner); err != nil {
		return nil, err
	}
	if settings.PubSubEmulator, err = s.hostOrStart(ctx, o.PubSubHost, google.StartPubSub); err != nil {
		return nil, err
	}
	ddl, err := store.DDL()
	if err != nil {
		return nil, err
	}
	if err := google.CreateDatabase(ctx, settings.SpannerEmulator, Database, ddl); err != nil {
		return nil, err
	}
	if err := pubsub.Provision(ctx, settings.PubSubEmulator, eventsTopic, pushURL); err != nil {
		return nil, err
	}
	db, err := spannerdb.Open(context.WithoutCancel(ctx), spannerdb.Options{
		Database: Database, EmulatorHost: settings.SpannerEmulator, Schemas: store.Schemas(),
	})
	if err != nil {
		return nil, err
	}
	s.closeOnStop(db)
	return db, nil
}

// hostOrStart returns host if it is set. Otherwise it starts an emulator and returns its host.
func (s *Stack) hostOrStart(ctx context.Context, host string, start func(context.Context) (*google.Process, error)) (string, error) {
	if host != "" {
		return host, nil
	}
	process, err := start(ctx)
	if err != nil {
		return "", err
	}
	s.stops = append(s.stops, process.Stop)
	return process.Host, nil
}

func (s *Stack) closeOnStop(db table.DB) {
	s.stops = append(s.stops, func() {
		if err := db.Close(); err != nil {
			slog.Warn("store not closed cleanly", "error", err)
		}
	})
}

// prepareData initialises a new store, or migrates one of an older format.
func (s *Stack) prepareData(ctx context.Context, o Options, sealKey string) error {
	sealer, err := functions.NewSealer(sealKey)
	if err != nil {
		return err
	}
	if _, err := migrate.Run(ctx, migrate.Options{
		Store: s.Store, Sealer: sealer,
		// The folder's lock proves that nobody else uses the embedded store. On an emulator, the
		// migration must wait for the lease and claims of any killed process to run out.
		Alone: o.Backend != Google, MaxWait: time.Minute,
		Report: func(step string) { slog.InfoContext(ctx, "migrating the data: "+step) },
	}); err != nil {
		return fmt.Errorf("open the data: %w", err)
	}
	return store.Prepare(ctx, s.Store.DB)
}
