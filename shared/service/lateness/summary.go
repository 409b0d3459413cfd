package lateness

import (
	"iter"
	"log/slog"
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	bins "github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// accuracy bounds the relative error of a quantile. Stored sketches leave their
// mapping out, so changing it changes the format of the data.
const accuracy = 0.01

var sketchMapping, _ = mapping.NewLogarithmicMapping(accuracy) // fails only outside (0, 1)

// Summary sums up any number of attempts. The zero value is empty.
type Summary struct {
	Attempts    int64
	Succeeded   int64
	MaxLateness time.Duration
	MaxSmear    time.Duration

	smearSeconds float64 // a month's sum would overflow a Duration
	sketch       *ddsketch.DDSketch
}

func (s *Summary) ensureSketch() *ddsketch.DDSketch {
	if s.sketch == nil {
		s.sketch = ddsketch.NewDDSketchFromStoreProvider(sketchMapping, bins.BufferedPaginatedStoreConstructor)
	}
	return s.sketch
}

func (s *Summary) add(e *fire.Event) {
	late, smear := e.Lateness(), e.Smear()
	s.Attempts++
	if e.Outcome == fire.Success {
		s.Succeeded++
	}
	s.MaxLateness, s.MaxSmear = max(s.MaxLateness, late), max(s.MaxSmear, smear)
	s.smearSeconds += smear.Seconds()
	_ = s.ensureSketch().Add(late.Seconds()) // every Duration is within the sketch's range
}

// Merge adds a stored row. One whose sketch is damaged still adds its counts.
func (s *Summary) Merge(h *store.Histogram) {
	s.Attempts += h.Attempts
	s.Succeeded += h.Succeeded
	s.MaxLateness, s.MaxSmear = max(s.MaxLateness, h.MaxLateness), max(s.MaxSmear, h.MaxSmear)
	s.smearSeconds += h.Smear.Seconds()
	if err := s.ensureSketch().DecodeAndMergeWith(h.Lateness); err != nil {
		slog.Error("unreadable lateness sketch", "scope", h.Scope, "minute", h.Minute, "error", err)
	}
}

// fill sets the figures of a row.
func (s *Summary) fill(h *store.Histogram) {
	h.Attempts, h.Succeeded, h.MaxLateness, h.MaxSmear = s.Attempts, s.Succeeded, s.MaxLateness, s.MaxSmear
	h.Smear, h.Lateness = duration(s.smearSeconds), nil
	s.ensureSketch().Encode(&h.Lateness, true)
}

// Quantile is the lateness that a fraction q of the attempts did not pass, by
// nearest rank: among a few attempts, the 99th percentile is the worst.
func (s *Summary) Quantile(q float64) time.Duration {
	n := s.ensureSketch().GetCount()
	below := float64(int64(q*n - 1e-9)) // attempts that rank below the one wanted
	if below+1 >= n {
		return s.MaxLateness
	}
	value, _ := s.sketch.GetValueAtQuantile((below + 0.5) / (n - 1)) // not empty, and the fraction is in range
	return min(duration(value), s.MaxLateness)
}

// MeanSmear is the average distance from instant to due time.
func (s *Summary) MeanSmear() time.Duration {
	return duration(s.smearSeconds / float64(max(s.Attempts, 1)))
}

// Bins yields values of lateness, each with the number of attempts near it, in no order.
func (s *Summary) Bins() iter.Seq2[time.Duration, int64] {
	return func(yield func(time.Duration, int64) bool) {
		s.ensureSketch().ForEach(func(value, count float64) bool { return !yield(duration(value), int64(count)) })
	}
}

// duration converts seconds, and stops at 146 years so as not to overflow.
func duration(s float64) time.Duration { return time.Duration(min(s*1e9, 1<<62)) }
