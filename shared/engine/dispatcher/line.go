package dispatcher

import (
	"container/heap"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// A line is read minReach entries at a time, and twice as many each time
	// that it runs low again, so memory follows how fast it is served.
	minReach, maxReach = 16, 512
	// keptOfQueue is how many new entries a queue holds without reading them back.
	keptOfQueue = 128
)

// line is the start of one stored line. The entries after bound are not loaded,
// and rest counts them.
type line struct {
	owner *member
	kind  store.Queue

	loaded []*store.QueueEntry
	rest   int64
	bound  *store.QueueEntry
	reach  int

	heapIndex int // -1 when in no heap

	inTurns bool
	credit  float64 // entries that its admission turn has left
}

func newLine(owner *member, kind store.Queue, length int64, head time.Time) *line {
	return &line{owner: owner, kind: kind, rest: length, bound: &store.QueueEntry{ReadyAt: head}, reach: minReach, heapIndex: -1}
}

func (l *line) length() int64 { return int64(len(l.loaded)) + l.rest }

// head is a time at or before the first entry, and zero for an empty line.
func (l *line) head() time.Time {
	switch {
	case len(l.loaded) > 0:
		return l.loaded[0].ReadyAt
	case l.rest > 0:
		return l.bound.ReadyAt
	default:
		return time.Time{}
	}
}

// turnAt is the time that a line is filed under. Stalled instants need not wait
// for their next look once their lane has room.
func (l *line) turnAt() time.Time {
	if l.roomForStalled() > 0 {
		return time.Time{}
	}
	return l.head()
}

func (l *line) roomForStalled() int64 {
	if l.kind != store.Stalled {
		return 0
	}
	return l.owner.room(fire.OnTimeLane)
}

// starved reports whether the first entry exists but is not loaded.
func (l *line) starved() bool { return len(l.loaded) == 0 && l.rest > 0 }

func (l *line) low() bool { return l.rest > 0 && len(l.loaded) < l.reach/2 }

// covers reports whether e, if it is in the line at all, is loaded.
func (l *line) covers(e *store.QueueEntry) bool { return l.rest == 0 || e.Compare(l.bound) <= 0 }

func (l *line) insert(e *store.QueueEntry) {
	if !l.covers(e) {
		l.rest++
		return
	}
	i, _ := slices.BinarySearchFunc(l.loaded, e, (*store.QueueEntry).Compare)
	l.loaded = slices.Insert(l.loaded, i, e)
	kept := 2 * l.reach
	if l.kind.IsRunQueue() {
		kept = max(kept, keptOfQueue)
	}
	if len(l.loaded) > kept {
		l.rest += int64(len(l.loaded) - kept)
		clear(l.loaded[kept:])
		l.loaded = l.loaded[:kept]
		l.bound = l.loaded[kept-1]
	}
}

// remove takes out a loaded entry, and reports whether it was there.
func (l *line) remove(e *store.QueueEntry) bool {
	i, found := slices.BinarySearchFunc(l.loaded, e, (*store.QueueEntry).Compare)
	if found {
		l.loaded = slices.Delete(l.loaded, i, i+1)
	}
	return found
}

func (l *line) pop() *store.QueueEntry {
	e := l.loaded[0]
	l.loaded[0], l.loaded = nil, l.loaded[1:]
	if l.length() == 0 {
		l.loaded, l.reach = nil, minReach
	}
	return e
}

// next is the range that follows what is loaded. Starting from bound keeps the
// scan clear of the deleted rows before it.
func (l *line) next() table.Range {
	b := l.bound
	return table.Range{
		Prefix: table.Key{l.owner.counter.Tenant, l.kind},
		After:  table.Key{b.ReadyAt, b.Trigger, b.Instant, b.Tag, b.QueueVersion},
		Limit:  l.reach,
	}
}

// extend takes the rows that next selected.
func (l *line) extend(entries []*store.QueueEntry) {
	l.loaded = append(l.loaded, entries...)
	if len(entries) < l.reach {
		l.rest = 0
		return
	}
	l.rest = max(l.rest-int64(len(entries)), 0)
	l.bound = entries[len(entries)-1]
	l.reach = min(2*l.reach, maxReach)
}

// lineHeap orders lines by the head that each had when it was last placed.
type lineHeap []placed

type placed struct {
	head time.Time
	line *line
}

// place puts a line where its head belongs, or takes it out if it is empty or unwanted.
func (h *lineHeap) place(l *line, wanted bool) {
	switch wanted = wanted && l.length() > 0; {
	case wanted && l.heapIndex < 0:
		heap.Push(h, placed{l.turnAt(), l})
	case wanted:
		(*h)[l.heapIndex].head = l.turnAt()
		heap.Fix(h, l.heapIndex)
	case l.heapIndex >= 0:
		heap.Remove(h, l.heapIndex)
	}
}

// reached reports whether any head is at or before t.
func (h *lineHeap) reached(t time.Time) bool { return len(*h) > 0 && !(*h)[0].head.After(t) }

func (h *lineHeap) Len() int           { return len(*h) }
func (h *lineHeap) Less(i, j int) bool { return (*h)[i].head.Before((*h)[j].head) }

func (h *lineHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].line.heapIndex, s[j].line.heapIndex = i, j
}

func (h *lineHeap) Push(x any) {
	p := x.(placed) //nolint:forcetypeassert // only place pushes
	p.line.heapIndex = len(*h)
	*h = append(*h, p)
}

func (h *lineHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last].line.heapIndex = -1
	*h = (*h)[:last]
	return nil
}
