package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ParkingForecast says whether a fire that was queued now would be parked.
type ParkingForecast int

// The prospects.
const (
	WillNotPark ParkingForecast = iota // it has no gate
	MayPark                            // it has gates, and none holds a fire yet
	WillPark                           // it is paused, or other fires wait at its gate
)

// ForecastParking judges fires by their trigger or job alone, so they need not exist.
func (tx *Tx) ForecastParking(ids []fire.ID) ([]ParkingForecast, error) {
	probes := make([]*store.Fire, len(ids))
	for i, id := range ids {
		probes[i] = &store.Fire{ID: id}
	}
	if err := tx.loadFireContexts(probes...); err != nil {
		return nil, err
	}
	prospects := make([]ParkingForecast, len(ids))
	var gates []table.Range
	behind := map[owned][]int{}
	var order []owned
	for i, f := range probes {
		s := tx.fireContext(f)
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
	parked, err := store.ParkedFires.ScanEach(store.SkipDamaged(tx.W), gates)
	for g, rows := range parked {
		if len(rows) > 0 {
			for _, i := range behind[order[g]] {
				prospects[i] = WillPark
			}
		}
	}
	return prospects, err
}
