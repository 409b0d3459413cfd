package store

import (
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// RateWindow holds the recent calls of a tenant with a strict rate. Every instance of
// attempt counts its calls here before it makes them.
type RateWindow struct {
	Tenant string

	// Calls is in order of Until.
	Calls []CountedCalls
}

// RateWindows is keyed by tenant. A missing row means no recent calls.
var RateWindows = table.Define[RateWindow]("Paces", 1)

// CountedCalls are calls that count against the rate until a time.
type CountedCalls struct {
	// Permit names the calls until it is known when they were sent, and is then zero.
	Permit int64     `json:"p,omitempty"`
	Count  int       `json:"n"`
	Until  time.Time `json:"u"`
}

// MaxRateWindowEntries bounds the row. Calls that have been sent take about a tenth of it.
const MaxRateWindowEntries = 1000

// FreeAt returns when fewer than limit calls will count: now, if fewer do already.
func (p *RateWindow) FreeAt(limit int, now time.Time) time.Time {
	for i, calls := range slices.Backward(p.Calls) {
		if !calls.Until.After(now) {
			break
		}
		if limit -= calls.Count; limit <= 0 || len(p.Calls)-i >= MaxRateWindowEntries {
			return calls.Until
		}
	}
	return now
}

// Add counts calls, and forgets those that no longer count.
func (p *RateWindow) Add(calls CountedCalls, now time.Time) {
	p.Calls = slices.DeleteFunc(p.Calls, func(c CountedCalls) bool { return !c.Until.After(now) })
	if i := slices.IndexFunc(p.Calls, func(c CountedCalls) bool { return c.Permit == calls.Permit && c.Until.Equal(calls.Until) }); i >= 0 {
		p.Calls[i].Count += calls.Count
		return
	}
	i, _ := slices.BinarySearchFunc(p.Calls, calls.Until, func(c CountedCalls, t time.Time) int { return c.Until.Compare(t) })
	p.Calls = slices.Insert(p.Calls, i, calls)
}

// Shorten brings the end of a permit's calls forward, and reports whether it did.
func (p *RateWindow) Shorten(permit int64, until, now time.Time) bool {
	i := slices.IndexFunc(p.Calls, func(c CountedCalls) bool { return c.Permit == permit })
	if i < 0 || !until.Before(p.Calls[i].Until) {
		return false
	}
	count := p.Calls[i].Count
	p.Calls = slices.Delete(p.Calls, i, i+1)
	p.Add(CountedCalls{Count: count, Until: until}, now)
	return true
}
