package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Prospect says whether a fire that was queued now would be parked.
type Prospect int

// The prospects.
const (
	WillNotPark Prospect = iota // it has no gate
	MayPark                     // it has gates, and none holds a fire yet
	WillPark                    // it is paused, or other fires wait at its gate
)

// Prospects judges fires by their trigger or job alone, so they need not exist.
func (c *Change) Prospects(ids []fire.ID) ([]Prospect, error) {
	probes := make([]*store.Fire, len(ids))
	for i, id := range ids {
		probes[i] = &store.Fire{ID: id}
	}
	if err := c.loadSettings(probes...); err != nil {
		return nil, err
	}
	prospects := make([]Prospect, len(ids))
	var gates []table.Range
	behind := map[owned][]int{}
	var order []owned
	for i, f := range probes {
		s := c.setting(f)
		if s.pausedFor(f) {
			prospects[i] = WillPark
			continue
		}
		for _, p := range s.passages(f) {
			gate := owned{f.Tenant, p.gate}
			if behind[gate] == nil {
				gates, order = append(gates, table.Range{Prefix: gate.key(), Limit: 1}), append(order, gate)
			}
			prospects[i], behind[gate] = MayPark, append(behind[gate], i)
		}
	}
	parked, err := store.Readable(store.Parked.ScanEach(c.W, gates))
	for g, rows := range parked {
		if len(rows) > 0 {
			for _, i := range behind[order[g]] {
				prospects[i] = WillPark
			}
		}
	}
	return prospects, err
}
