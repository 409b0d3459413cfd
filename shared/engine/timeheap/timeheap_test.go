package timeheap

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTheEarliestItemIsFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Heap[int]
	items, want := make([]Item[int], 20), map[*Item[int]]time.Time{}
	for step := range 5000 {
		if item := &items[random.IntN(len(items))]; random.IntN(2) == 0 {
			h.Remove(item)
			delete(want, item)
		} else {
			want[item] = time.Unix(random.Int64N(100), 0)
			h.Set(item, want[item])
		}
		if len(h) != len(want) {
			t.Fatalf("step %d: %d items, want %d", step, len(h), len(want))
		}
		if len(want) == 0 {
			continue
		}
		earliest := slices.MinFunc(slices.Collect(maps.Values(want)), time.Time.Compare)
		if !want[h[0]].Equal(earliest) || !h.AnyBy(earliest) || h.AnyBy(earliest.Add(-1)) {
			t.Fatalf("step %d: the first item is at %v, want %v", step, h[0].At, earliest)
		}
	}
}
