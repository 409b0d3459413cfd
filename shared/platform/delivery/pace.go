package delivery

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// unpacedBytes is how much of each response is read as fast as it comes.
	unpacedBytes = 512 << 10
	// pacedRate is the bytes a second that one process reads beyond that.
	pacedRate = 32 << 20
	turnBytes = 256 << 10
	// minReadCost makes a flood of tiny packets pay for the work that it causes.
	minReadCost     = 2 << 10
	maxPacedTenants = 4096
)

// pacer bounds the CPU that long responses take. Tenants take turns, so one with
// many endless responses gets no more than one with a single long one.
type pacer struct {
	limiter *rate.Limiter
	turns   *lru.Cache[string, chan struct{}]
}

func newPacer() *pacer {
	turns, _ := lru.New[string, chan struct{}](maxPacedTenants) // fails only for a size below 1
	return &pacer{limiter: rate.NewLimiter(pacedRate, 4*turnBytes), turns: turns}
}

// awaitTurn returns when a tenant may read turnBytes more.
func (p *pacer) awaitTurn(ctx context.Context, tenant string) error {
	turn := make(chan struct{}, 1)
	if known, ok, _ := p.turns.PeekOrAdd(tenant, turn); ok {
		turn = known
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := p.limiter.WaitN(ctx, turnBytes)
	if err != nil {
		<-ctx.Done() // the limiter gives up early on a wait that would pass the deadline
	}
	return err
}

// meter counts what one call reads from one connection.
type meter struct {
	ctx    context.Context
	pacer  *pacer
	tenant string
	credit int
}

func (p *pacer) meter(ctx context.Context, tenant string) *meter {
	return &meter{ctx: ctx, pacer: p, tenant: tenant, credit: unpacedBytes}
}

func (m *meter) charge(bytes int) error {
	for m.credit -= max(bytes, minReadCost); m.credit < 0; m.credit += turnBytes {
		if err := m.pacer.awaitTurn(m.ctx, m.tenant); err != nil {
			return err
		}
	}
	return nil
}
