// Package faults delivers HTTP requests the way Google's queues do: at least once, and in no fixed
// order. A [Plan] makes it deliver some of them twice, late or never. The stand-ins for Cloud Tasks
// and Pub/Sub are both built on it.
package faults

import (
	"math/rand/v2"
	"time"
)

// Plan says how deliveries go wrong. The zero value injects nothing.
type Plan struct {
	// Duplicate is the chance, from 0 to 1, that a message is delivered twice.
	Duplicate float64
	// Drop is the chance that a message is accepted and never delivered.
	Drop float64
	// Each copy waits a random time in this range, which also reorders them.
	MinDelay, MaxDelay time.Duration
	// Seed makes the sequence of faults repeatable.
	Seed uint64
}

// copyDelays decides how many copies of the next message arrive (0, 1 or 2), and returns the delay of
// each.
func (p Plan) copyDelays(random *rand.Rand) []time.Duration {
	if random.Float64() < p.Drop {
		return nil
	}
	if random.Float64() < p.Duplicate {
		return []time.Duration{p.delay(random), p.delay(random)}
	}
	return []time.Duration{p.delay(random)}
}

func (p Plan) delay(random *rand.Rand) time.Duration {
	if p.MaxDelay <= p.MinDelay {
		return p.MinDelay
	}
	return p.MinDelay + time.Duration(random.Int64N(int64(p.MaxDelay-p.MinDelay)))
}
