package stack

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/service/migrate"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// prepareData readies a new store, and migrates one of an older format.
func (s *Stack) prepareData(ctx context.Context, o Options, sealKey string) error {
	sealer, err := functions.NewSealer(sealKey)
	if err != nil {
		return err
	}
	if _, err := migrate.Run(ctx, migrate.Options{
		Store: s.Store, Sealer: sealer,
		// The folder's lock keeps others from the embedded store, but not from an
		// emulator. There the lease and claims of a killed process must run out.
		Alone: o.Backend != Google, Patience: time.Minute,
		Report: func(news string) { slog.InfoContext(ctx, "migrating the data: "+news) },
	}); err != nil {
		return fmt.Errorf("open the data: %w", err)
	}
	return store.Prepare(ctx, s.Store.DB)
}
