package maintenance

import (
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// room is what a step may add to a lane.
//
// Parked fires count against the waiting quota, so one hung key or paused trigger
// could fill it. Once they take half, they stop only the work that would join them.
type room struct {
	// fires is the most that the step may make.
	fires int
	// crowded is set when parked fires take that half, and drained when the
	// lane's queue is empty.
	crowded, drained bool
}

// roomIn takes added, which is what has been fed and may not be counted yet.
func roomIn(queue fire.RunQueue, c *store.Counter, quota, added, most int) room {
	waiting, parked := int(c.Waiting(queue.Lane())), int(c.Parked[queue.Lane()])
	r := room{crowded: 2*parked > quota, drained: waiting == parked}
	if r.crowded {
		waiting -= parked
	}
	r.fires = max(min(most, quota-waiting-added), 0)
	return r
}

// allows is how many fires of one trigger or job the step may make. One that may
// park is fed singly, so that few do before that is seen.
func (r room) allows(p lifecycle.ParkingForecast) int {
	switch {
	case p == lifecycle.WillNotPark:
		return r.fires
	case p == lifecycle.MayPark && r.drained:
		return min(r.fires, 1)
	default:
		return 0
	}
}

// allowances returns how many fires the step may make of each one's trigger or job.
func (t *turn) allowances(ids []fire.ID) (allowed []int, err error) {
	prospects := make([]lifecycle.ParkingForecast, len(ids))
	if t.room.crowded {
		prospects, err = t.ForecastParking(ids)
	}
	for _, p := range prospects {
		allowed = append(allowed, t.room.allows(p))
	}
	return allowed, err
}
