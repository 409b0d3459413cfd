package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// A fillableDB refuses commits as the embedded store does when its disk is full.
type fillableDB struct {
	table.DB
	full atomic.Bool
}

func (db *fillableDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	if db.full.Load() {
		return embedded.ErrDiskFull
	}
	return db.DB.Update(ctx, fn)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := &fillableDB{}
	s := start(t, stack.Embedded, stack.Options{WrapDB: func(db table.DB) table.DB { disk.DB = db; return disk }})
	sink, acme := newSink(t), newTenant(t, s.api, "acme", wire.TenantSpec{Quotas: wire.Quotas{InFlight: 2}})
	work := acme.submit(5, sink.that(holds), fire.Work{})
	sink.awaitHolding("acme", 2)

	disk.full.Store(true)
	sink.releaseAll()
	_, err := s.api.SubmitJobs(t.Context(), "acme", jobs(1, sink.that(succeeds), fire.Work{}))
	expect(t, client.StatusOf(err) == http.StatusServiceUnavailable && strings.Contains(err.Error(), "disk"), "a write gave %d: %v", client.StatusOf(err), err)
	processtest.Await(t, func() error { return errorUnless(s.api.Health(t.Context()) != nil, "still healthy on a full disk") })
	verify(t, s.api, allTenants)

	disk.full.Store(false)
	expect(t, acme.awaitBatch(work.Batch).Succeeded == 5, "not all of the jobs succeeded")
	expect(t, len(sink.seen("acme")) == 5, "5 jobs made %d calls", len(sink.seen("acme")))
	verify(t, s.api, allTenants)
}
