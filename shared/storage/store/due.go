package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// MaxEntriesCounted is the most entries that CountDue reads on each side of now.
	MaxEntriesCounted = 10_000
	// maxQueuesCounted is how many of the longest queues share them.
	maxQueuesCounted = 100
)

// DueCounts counts, in each of a tenant's queues, the fires whose time has come.
type DueCounts [fire.RunQueues]int64

// DueAtMost is an upper bound that costs no read: it counts the whole of every queue whose first fire is
// due.
func (c *Counter) DueAtMost(now time.Time) (due DueCounts) {
	for q := range fire.RunQueue(fire.RunQueues) {
		if c.Ready(q, now) {
			due[q] = c.Length[q]
		}
	}
	return due
}

// mixedQueue is a queue whose first fire is due, but whose others may not be.
type mixedQueue struct {
	counter *Counter
	queue   fire.RunQueue
	due     *int64
}

// CountDue returns the DueCounts of each counter. It starts from DueAtMost and subtracts the entries that
// are not due. Where those are too many to read, it counts the due ones instead. If both are too many, a
// count is too high, never too low, and exact is false.
func CountDue(r table.Reader, counters []*Counter, now time.Time) (counts []DueCounts, exact bool, err error) {
	counts = make([]DueCounts, len(counters))
	var mixed []mixedQueue
	for i, c := range counters {
		counts[i] = c.DueAtMost(now)
		for q, n := range counts[i] {
			if n > 1 {
				mixed = append(mixed, mixedQueue{c, fire.RunQueue(q), &counts[i][q]})
			}
		}
	}
	slices.SortStableFunc(mixed, func(a, b mixedQueue) int { return cmp.Compare(*b.due, *a.due) })
	exact = len(mixed) <= maxQueuesCounted
	mixed = mixed[:min(len(mixed), maxQueuesCounted)]
	limit := MaxEntriesCounted / max(len(mixed), 1)

	notDue, err := countEntries(r, mixed, func(mixedQueue) table.Range { return table.Range{After: table.Key{now}, Limit: limit} })
	if err != nil {
		return nil, false, err
	}
	var hitLimit []mixedQueue
	for i, m := range mixed {
		if *m.due = max(*m.due-int64(notDue[i]), 0); notDue[i] == limit {
			hitLimit = append(hitLimit, m)
		}
	}
	dueNow, err := countEntries(r, hitLimit, func(m mixedQueue) table.Range {
		return table.Range{From: table.Key{m.counter.Head[m.queue]}, Through: table.Key{now}, Limit: limit}
	})
	for i, n := range dueNow {
		if n < limit {
			*hitLimit[i].due = int64(n)
		} else {
			exact = false
		}
	}
	return counts, exact, err
}

func countEntries(r table.Reader, queues []mixedQueue, part func(mixedQueue) table.Range) ([]int, error) {
	ranges := make([]table.Range, len(queues))
	for i, m := range queues {
		ranges[i] = part(m)
		ranges[i].Prefix = table.Key{m.counter.Tenant, Queue(m.queue)}
	}
	found, err := QueueEntries.ScanEach(SkipDamaged(r), ranges)
	counts := make([]int, len(found))
	for i, entries := range found {
		counts[i] = len(entries)
	}
	return counts, err
}
