package store

import "time"

// RetryBudget is what a fire has used up since it was made or redriven. It is
// embedded in Fire, so its fields are columns.
type RetryBudget struct {
	Tries int // attempts begun, for whatever cause
	Spent int // attempts that the target failed
	Lost  int // attempts whose outcome is unknown
	// Cutoff is the trigger's next due time, at or after which no retry
	// starts. It is zero when there is none.
	Cutoff time.Time
	// Excused lets the coming attempt start after the cutoff, because it makes up
	// for a fault of ours, or was held by a pause or by another kind of work.
	Excused bool
}

// Truncates reports whether an attempt starting at t would be a retry that
// crosses the cutoff.
func (b RetryBudget) Truncates(t time.Time) bool {
	return b.Spent > 0 && !b.Excused && !b.Cutoff.IsZero() && !t.Before(b.Cutoff)
}
