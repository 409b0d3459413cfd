package lateness

import (
	"iter"

	"github.com/fairlane-scheduler/fairlane/shared/store"
)

// smallestEvent is a floor on the bytes of one encoded event.
const smallestEvent = 250

// Messages packs marks of one pool into messages of about MaxEvents events at most.
func Messages(marks []*store.Mark) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		first, size := 0, 0
		for i, m := range marks {
			size += len(m.Events)
			if size >= MaxEvents*smallestEvent || i == len(marks)-1 {
				if !yield(Message(marks[first : i+1])) {
					return
				}
				first, size = i+1, 0
			}
		}
	}
}
