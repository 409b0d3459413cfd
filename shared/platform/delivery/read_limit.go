package delivery

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// unlimitedBytes is how much of each response is read as fast as it comes.
	unlimitedBytes = 512 << 10
	// limitedReadRate is the bytes a second that one process reads beyond that, a chunk at a time.
	limitedReadRate = 32 << 20
	readChunk       = 256 << 10
	// minReadCost is what a smaller read counts as, since it takes about as much CPU.
	minReadCost = 2 << 10
)

// readLimiter bounds the CPU that long responses take. Only one call of each tenant
// waits on the rate at a time, so a tenant with 20 endless responses gets no more
// of it than a tenant with one.
type readLimiter struct {
	rate  *rate.Limiter
	locks *lru.Cache[string, chan struct{}] // by tenant
}

// awaitChunk returns when a tenant may read readChunk bytes more.
func (l *readLimiter) awaitChunk(ctx context.Context, tenant string) error {
	lock := make(chan struct{}, 1)
	if known, ok, _ := l.locks.PeekOrAdd(tenant, lock); ok {
		lock = known
	}
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := l.rate.WaitN(ctx, readChunk)
	if err != nil {
		<-ctx.Done() // the limiter gives up early on a wait that would pass the deadline
	}
	return err
}

// readMeter counts what one call reads from one connection.
type readMeter struct {
	ctx     context.Context
	limiter *readLimiter
	tenant  string
	credit  int // the bytes that it may read without waiting
}

func (m *readMeter) charge(bytes int) error {
	for m.credit -= max(bytes, minReadCost); m.credit < 0; m.credit += readChunk {
		if err := m.limiter.awaitChunk(m.ctx, m.tenant); err != nil {
			return err
		}
	}
	return nil
}
