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
