package chaos

import (
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"
)

// dice is one stream of chance, safe for concurrent use. Each purpose has its
// own, so that a different interleaving in one leaves the others as they were.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func newDice(seed uint64, purpose string) *dice {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return &dice{random: rand.New(rand.NewPCG(seed, h.Sum64()))}
}

func (d *dice) fraction() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.Float64()
}

func (d *dice) chance(p float64) bool { return p > 0 && d.fraction() < p }

func (d *dice) below(n int) int { return int(d.fraction() * float64(n)) }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.fraction()*float64(most-least)).Truncate(time.Millisecond)
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }
