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

// DueAtMost counts the whole of every queue whose first fire is due.
func (c *Counter) DueAtMost(now time.Time) (due DueCounts) {
	for q := range fire.RunQueue(fire.RunQueues) {
		if c.Ready(q, now) {
			due[q] = c.Length[q]
		}
	}
	return due
}

// mixedQueue is a queue that may hold fires on both sides of now.
type mixedQueue struct {
	counter *Counter
	queue   fire.RunQueue
	due     *int64
}

// CountDue is DueAtMost less the fires that are backing off or not due. Past its
// bounds a count is too high, never too low, and exact is false. counts is aligned
// with counters.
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

	ahead, err := countEntries(r, mixed, func(mixedQueue) table.Range { return table.Range{After: table.Key{now}, Limit: limit} })
	if err != nil {
		return nil, false, err
	}
	var unsure []mixedQueue
	for i, m := range mixed {
		if *m.due = max(*m.due-int64(ahead[i]), 0); ahead[i] == limit {
			unsure = append(unsure, m)
		}
	}
	behind, err := countEntries(r, unsure, func(m mixedQueue) table.Range {
		return table.Range{From: table.Key{m.counter.Head[m.queue]}, Through: table.Key{now}, Limit: limit}
	})
	for i, n := range behind {
		if n < limit {
			*unsure[i].due = int64(n)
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
