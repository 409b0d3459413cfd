package dispatcher

import "github.com/fairlane-scheduler/fairlane/shared/storage/store"

// slotNumbers hands out a freed number before a new one.
type slotNumbers struct {
	serials []int64 // of each number's holder, or 0
	free    []int
}

// hold notes a slot that is taken. Slots must come in order of number.
func (n *slotNumbers) hold(ref store.SlotRef) {
	for len(n.serials) < ref.Number {
		n.free = append(n.free, len(n.serials))
		n.serials = append(n.serials, 0)
	}
	n.serials = append(n.serials, ref.Serial)
}

func (n *slotNumbers) take(serial int64) store.SlotRef {
	if len(n.free) == 0 {
		n.free, n.serials = append(n.free, len(n.serials)), append(n.serials, 0)
	}
	number := n.free[len(n.free)-1]
	n.free, n.serials[number] = n.free[:len(n.free)-1], serial
	return store.SlotRef{Number: number, Serial: serial}
}

// give frees a number, unless its row was already gone when the term began.
func (n *slotNumbers) give(ref store.SlotRef) {
	if ref.Number < len(n.serials) && n.serials[ref.Number] == ref.Serial {
		n.free, n.serials[ref.Number] = append(n.free, ref.Number), 0
	}
}
