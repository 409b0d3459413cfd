package schedule

import "time"

// The package counts in Unix milliseconds because a time.Duration overflows
// after 292 years. Every instant lies in [minMilli, maxMilli]: after the zero
// time.Time, which means "unset", and within what RFC 3339 can write.
const (
	minMilli = -62135596800_000 + 1
	maxMilli = 253402300800_000 - 1
)

// floorMilli rounds t down. Times far out of range are brought to just outside
// it, so that no later sum overflows.
func floorMilli(t time.Time) int64 {
	seconds := min(max(t.Unix(), minMilli/1000-2), maxMilli/1000+1)
	return seconds*1000 + int64(t.Nanosecond())/int64(time.Millisecond)
}

func ceilMilli(t time.Time) int64 { return floorMilli(t.Add(time.Millisecond - 1)) }

func fromMilli(milli int64) time.Time { return time.UnixMilli(milli).UTC() }

// floorDiv and ceilDiv need a positive divisor.
func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func ceilDiv(a, b int64) int64 { return -floorDiv(-a, b) }
