package store

import (
	"slices"
	"time"
)

// RateWindow holds the recent calls of a tenant with a strict rate. Every instance of the attempt function
// counts its calls here before it makes them. A missing row means no recent calls.
type RateWindow struct {
	Tenant string

	// Calls is in order of Until.
	Calls []CountedCalls
}

// CountedCalls are calls that count against the rate until a time.
type CountedCalls struct {
	// Permit identifies calls that have been allowed, while it is not yet known when they were sent. After
	// that it is zero.
	Permit int64     `json:"p,omitempty"`
	Count  int       `json:"n"`
	Until  time.Time `json:"u"`
}

// MaxRateWindowEntries bounds the length of Calls. Entries for calls that have been sent take about a tenth
// of it.
const MaxRateWindowEntries = 1000

// FreeAt returns when fewer than limit calls will count and the row has room. That may be now.
func (w *RateWindow) FreeAt(limit int, now time.Time) time.Time {
	for i, calls := range slices.Backward(w.Calls) {
		if !calls.Until.After(now) {
			break
		}
		if limit -= calls.Count; limit <= 0 || len(w.Calls)-i >= MaxRateWindowEntries {
			return calls.Until
		}
	}
	return now
}

// Add counts calls, and forgets those that no longer count.
func (w *RateWindow) Add(calls CountedCalls, now time.Time) {
	w.Calls = slices.DeleteFunc(w.Calls, func(c CountedCalls) bool { return !c.Until.After(now) })
	if i := slices.IndexFunc(w.Calls, func(c CountedCalls) bool { return c.Permit == calls.Permit && c.Until.Equal(calls.Until) }); i >= 0 {
		w.Calls[i].Count += calls.Count
		return
	}
	i, _ := slices.BinarySearchFunc(w.Calls, calls.Until, func(c CountedCalls, t time.Time) int { return c.Until.Compare(t) })
	w.Calls = slices.Insert(w.Calls, i, calls)
}

// Shorten makes a permit's calls stop counting at an earlier time, and reports whether it did.
func (w *RateWindow) Shorten(permit int64, until, now time.Time) bool {
	i := slices.IndexFunc(w.Calls, func(c CountedCalls) bool { return c.Permit == permit })
	if i < 0 || !until.Before(w.Calls[i].Until) {
		return false
	}
	count := w.Calls[i].Count
	w.Calls = slices.Delete(w.Calls, i, i+1)
	w.Add(CountedCalls{Count: count, Until: until}, now)
	return true
}
