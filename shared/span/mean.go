package span

import "time"

// Mean is a moving average of lengths of time, which mostly follows the last eight. Its zero value is zero.
type Mean struct {
	mean  time.Duration
	count int
}

const meanOver = 8

// Add takes in n lengths of d each.
func (m *Mean) Add(d time.Duration, n int) {
	n = min(n, meanOver)
	m.count = min(m.count+n, meanOver)
	m.mean += (d - m.mean) * time.Duration(n) / time.Duration(m.count)
}

// Get returns the average.
func (m *Mean) Get() time.Duration { return m.mean }
