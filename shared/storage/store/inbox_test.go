package store_test

import (
	"fmt"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func TestADeltaIsSplitIntoBoundedMessagesWithNothingLost(t *testing.T) {
	for _, n := range []int{0, 1, store.MaxMessageItems - 1, store.MaxMessageItems, store.MaxMessageItems + 1, 1000} {
		big := &store.TenantDelta{Tenant: "big", Changed: true, Received: 7, Finished: map[string]*store.BatchCount{}}
		delta := store.PoolDelta{PoolChanged: true, Releases: make([]store.Release, n), Tenants: []*store.TenantDelta{big}}
		for i := range n {
			big.Add, big.Withdraw = append(big.Add, &store.QueueEntry{}), append(big.Withdraw, &store.QueueEntry{})
			big.Finished[fmt.Sprint(i)] = &store.BatchCount{}
			delta.Tenants = append(delta.Tenants, &store.TenantDelta{Tenant: fmt.Sprint(i), Received: 1})
		}
		var releases, added, withdrawn, batchCounts, received, changed int
		parts := delta.Split()
		for _, part := range parts {
			if part.Items() > store.MaxMessageItems {
				t.Errorf("with %d of each, a message has %d items", n, part.Items())
			}
			releases += len(part.Releases)
			for _, delta := range part.Tenants {
				if added += len(delta.Add); added < n && (len(delta.Withdraw) > 0 || delta.Received > 0) {
					t.Errorf("with %d of each, something comes before the last addition", n)
				}
				withdrawn, batchCounts, received = withdrawn+len(delta.Withdraw), batchCounts+len(delta.Finished), received+int(delta.Received)
				if delta.Changed {
					changed++
				}
			}
		}
		if got, want := [...]int{releases, added, withdrawn, batchCounts, received, changed}, [...]int{n, n, n, n, n + 7, 1}; got != want || !parts[0].PoolChanged {
			t.Errorf("the messages hold %v, want %v", got, want)
		}
	}
}
