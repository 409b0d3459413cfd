package control

import (
	"context"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// maxHealthPools is far more pools than one deployment can have ticks for.
	maxHealthPools = 1000
	// maxInboxReads bounds the inbox messages that hasTenants reads.
	maxInboxReads = 16
)

// Ready is the health check. It refuses while fires do not flow in the default pool, or in
// another that has tenants. Anyone may ask, so the refusal names no pool but the default.
func (s *Service) Ready(ctx context.Context) error {
	return s.Store.DB.View(ctx, func(r table.Reader) error {
		names, err := poolKeys(r)
		if err != nil {
			return err
		}
		leases, err := store.Leases.GetMany(store.SkipDamaged(r), names)
		if err != nil {
			return err
		}
		now := s.Store.Now()
		if fault := leases[0].Fault(now); fault != "" {
			return unhealthy("the default pool", fault)
		}
		for i, lease := range leases {
			fault := lease.Fault(now)
			if fault == "" {
				continue
			}
			if used, err := hasTenants(r, names[i]); err != nil {
				return err
			} else if used {
				return unhealthy("a pool other than the default", fault)
			}
		}
		return nil
	})
}

func unhealthy(pool string, fault store.PoolFault) error {
	return refuse.As(refuse.Unavailable, "fires do not flow in %s (%s): %s", pool, fault, fault.Meaning())
}

// poolKeys lists the default pool first.
func poolKeys(r table.Reader) ([]table.Key, error) {
	pools, err := store.Pools.Scan(store.SkipDamaged(r), table.Range{Limit: maxHealthPools})
	keys := []table.Key{{wire.DefaultPool}}
	for _, pool := range pools {
		if pool.Name != wire.DefaultPool {
			keys = append(keys, table.Key{pool.Name})
		}
	}
	return keys, err
}

// hasTenants avoids a scan of all tenants. Each has a counter in its pool or, until
// a dispatcher has made that, a TenantDelta in the pool's inbox.
func hasTenants(r table.Reader, pool table.Key) (bool, error) {
	counters, err := store.Counters.Scan(store.SkipDamaged(r), table.Range{Prefix: pool, Limit: 1})
	if err != nil || len(counters) > 0 {
		return true, err
	}
	// Messages are read one at a time, since they can be large.
	next := table.Range{Prefix: pool, Limit: 1}
	for range maxInboxReads {
		messages, err := store.Inbox.Scan(store.SkipDamaged(r), next)
		if err != nil || len(messages) == 0 {
			return false, err
		}
		if len(messages[0].Delta.Tenants) > 0 {
			return true, nil
		}
		next = next.ResumeAfter(store.Inbox.KeyOf(messages[0]))
	}
	return true, nil // so many unread messages mean that the pool is in use
}
