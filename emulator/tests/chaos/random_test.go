package chaos

import (
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"
)

// randomSource is one stream of random numbers, safe for concurrent use. Each purpose has its
// own, so that a different interleaving in one leaves the others as they were.
type randomSource struct {
	mu     sync.Mutex
	random *rand.Rand
}

func newRandomSource(seed uint64, purpose string) *randomSource {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return &randomSource{random: rand.New(rand.NewPCG(seed, h.Sum64()))}
}

func (d *randomSource) fraction() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.Float64()
}

func (d *randomSource) chance(p float64) bool { return p > 0 && d.fraction() < p }

func (d *randomSource) below(n int) int { return int(d.fraction() * float64(n)) }

func (d *randomSource) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.fraction()*float64(most-least)).Truncate(time.Millisecond)
}

func oneOf[T any](d *randomSource, choices ...T) T { return choices[d.below(len(choices))] }
