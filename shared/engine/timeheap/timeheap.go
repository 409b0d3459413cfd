// Package timeheap keeps values in order of time, and can move or remove any of them in O(log n).
package timeheap

import (
	"container/heap"
	"time"
)

// Item is a value's place in at most one Heap. It is meant to be a field of that
// value, so that adding it allocates nothing.
type Item[T any] struct {
	Value T
	At    time.Time // written only by Set

	position int // its index plus one, so that the zero Item is in no Heap
}

// Heap has its earliest item at index 0. Change it only with Set and Remove.
type Heap[T any] []*Item[T]

// Set adds the item at a time, or moves it there.
func (h *Heap[T]) Set(item *Item[T], at time.Time) {
	item.At = at
	if item.position == 0 {
		heap.Push(h, item)
	} else {
		heap.Fix(h, item.position-1)
	}
}

// Remove takes the item out, if it is in.
func (h *Heap[T]) Remove(item *Item[T]) {
	if item.position > 0 {
		heap.Remove(h, item.position-1)
	}
}

// AnyBy reports whether any item's time is at or before t.
func (h Heap[T]) AnyBy(t time.Time) bool { return len(h) > 0 && !h[0].At.After(t) }

func (h Heap[T]) Len() int           { return len(h) }
func (h Heap[T]) Less(i, j int) bool { return h[i].At.Before(h[j].At) }

func (h Heap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

// Push is for package heap.
func (h *Heap[T]) Push(x any) {
	item := x.(*Item[T])
	*h = append(*h, item)
	item.position = len(*h)
}

// Pop is for package heap.
func (h *Heap[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	item.position, (*h)[last] = 0, nil
	*h = (*h)[:last]
	return item
}
