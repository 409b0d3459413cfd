// Package budget shares the API's memory among the requests in progress.
//
// A request spends its estimated cost before it allocates it. Up to FreeBytes it
// is never refused. Up to 4 MiB it draws on a pool that larger requests cannot
// touch. In either pool an owner starts requests until it holds half of what
// other owners leave, and those requests may grow to five sixths of it. So one
// tenant, however slow or greedy, always leaves room for the next.
package budget

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// FreeBytes is what a request may cost without being counted.
	FreeBytes = 256 << 10

	maxSmallHold = 4 << 20
	smallPool    = 32 << 20
	largePool    = 192 << 20

	maxOwnedPerFree = 5
	// maxHold is the most that a request can be granted. The limits keep what one
	// holds at any time below this, though its costs may add up to more.
	maxHold = largePool / (maxOwnedPerFree + 1) * maxOwnedPerFree

	// maxWait lets a burst of quick requests take turns, and not be refused.
	maxWait = time.Second
)

// How many copies of a stored byte exist at once, in the driver, decoded and encoded.
const (
	ReplyCopies  = 6
	CommitCopies = 4
)

// ErrSpent refuses a request that has changed nothing, and may be sent again.
var ErrSpent = refuse.As(refuse.Busy, "the server has no memory to spare for a request of this size: try again shortly, or send fewer at once")

// Budget is the memory of one process. It is safe for concurrent use.
type Budget struct {
	mu           sync.Mutex
	small, large pool
	// growing and starting wait for memory, each in order of arrival. Those that
	// grow already hold some of the large pool, and are served first.
	growing, starting []*waiter
}

// New returns a budget of which nothing is spent.
func New() *Budget {
	return &Budget{
		small: pool{free: smallPool, held: map[string]int{}},
		large: pool{free: largePool, held: map[string]int{}},
	}
}

type pool struct {
	free int
	held map[string]int // by owner
}

// admits reports whether an owner's request may grow from had to size bytes.
// Requests that are in get more room than new ones, so that they can finish.
func (p *pool) admits(owner string, had, size int) bool {
	others, left := p.held[owner]-had, p.free+had-size
	if had == 0 && others > 0 {
		return others+size <= left
	}
	return others+size <= maxOwnedPerFree*left
}

func (p *pool) add(owner string, bytes int) {
	p.free -= bytes
	if p.held[owner] += bytes; p.held[owner] == 0 {
		delete(p.held, owner)
	}
}

// Hold is what one request has spent. It is not safe for concurrent use.
type Hold struct {
	budget *Budget
	owner  string
	copies int
	spent  int
	// taken is what the hold has from pool, which is nil while the request is free.
	taken int
	pool  *pool
}

type holdKey struct{}

// Open begins a request of an owner, and returns a context for Charge. Each cost
// counts copies times. The caller must Close the hold.
func (b *Budget) Open(ctx context.Context, owner string, copies int) (context.Context, *Hold) {
	h := &Hold{budget: b, owner: owner, copies: copies}
	return context.WithValue(ctx, holdKey{}, h), h
}

// IsOpen reports whether ctx belongs to a request that has a hold.
func IsOpen(ctx context.Context) bool { return holdOf(ctx) != nil }

func holdOf(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// Charge adds to the cost of the context's request, if it has one, or returns
// ErrSpent. It may wait, so it must not be called in a transaction that writes.
func Charge(ctx context.Context, bytes int) error {
	h := holdOf(ctx)
	if h == nil {
		return nil
	}
	spent := h.spent + bytes*h.copies
	if size := min(spent, maxHold); size > max(FreeBytes, h.taken) {
		if err := h.budget.take(ctx, h, size); err != nil {
			return err
		}
	}
	h.spent = spent
	return nil
}

// waiter is a hold that is to grow to size bytes.
type waiter struct {
	hold    *Hold
	size    int
	granted chan struct{}
}

func (b *Budget) take(ctx context.Context, h *Hold, size int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grant(h, size) {
		return nil
	}
	w, line, patience := &waiter{h, size, make(chan struct{})}, &b.starting, maxWait
	if h.pool == &b.large {
		// Two requests may each need what the other holds. The first outlasts the second.
		if line = &b.growing; len(b.growing) == 0 {
			patience *= 2
		}
	}
	*line = append(*line, w)
	b.mu.Unlock()
	select {
	case <-w.granted:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	b.mu.Lock()
	if h.taken == size {
		return nil
	}
	*line = slices.DeleteFunc(*line, func(other *waiter) bool { return other == w })
	return cmp.Or(ctx.Err(), ErrSpent)
}

// grant makes a hold one of size bytes, if a pool admits it. The budget must be locked.
func (b *Budget) grant(h *Hold, size int) bool {
	for _, p := range []*pool{&b.small, &b.large} {
		had := 0
		if p == h.pool {
			had = h.taken
		}
		if (p == &b.large || size <= maxSmallHold) && p.admits(h.owner, had, size) {
			h.move(p, size)
			return true
		}
	}
	return false
}

// serve grants what it can to those who wait. The budget must be locked.
func (b *Budget) serve() {
	for _, line := range []*[]*waiter{&b.growing, &b.starting} {
		*line = slices.DeleteFunc(*line, func(w *waiter) bool {
			granted := b.grant(w.hold, w.size)
			if granted {
				close(w.granted)
			}
			return granted
		})
	}
}

// Shrink gives back all but the given number of bytes.
func (h *Hold) Shrink(bytes int) {
	if h.spent = min(h.spent, max(bytes, 0)); h.spent < h.taken {
		h.budget.mu.Lock()
		defer h.budget.mu.Unlock()
		h.move(h.pool, h.spent)
		h.budget.serve()
	}
}

// Close gives back everything.
func (h *Hold) Close() { h.Shrink(0) }

// move makes the hold one of size bytes in a pool. The budget must be locked.
func (h *Hold) move(to *pool, size int) {
	if h.pool != nil {
		h.pool.add(h.owner, -h.taken)
	}
	to.add(h.owner, size)
	h.pool, h.taken = to, size
}
