package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// Ready refuses until a dispatcher holds the default pool.
func (s *Service) Ready(ctx context.Context) error {
	lease, err := view(ctx, s, func(r table.Reader) (*store.Lease, error) { return store.Leases.Get(r, store.DefaultPool) })
	if err == nil && (lease == nil || !lease.Until.After(s.Books.Now())) {
		return refuse.As(refuse.Unavailable, "no dispatcher is running the default pool")
	}
	return err
}
