package report

import (
	"encoding/json"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxPoolChanges is how much of a pool's audit log a report reads.
const maxPoolChanges, changesPerRead = 10_000, 100

// capacity is a pool's slots through time.
type capacity struct {
	present int
	// past is newest first.
	past []formerSize
	// knownFrom is the time before which the size is not known.
	knownFrom time.Time
}

type formerSize struct {
	slots int
	until time.Time
}

// capacity reads the pool's former sizes from its audit log, which is kept as
// long as its use is.
func (v poolView) capacity(from time.Time) (capacity, error) {
	c := capacity{present: v.pool.Slots}
	since := table.Range{Prefix: table.Key{store.PoolScope(v.pool.Name)}, Through: table.Key{from}, Limit: changesPerRead}
	for range maxPoolChanges / changesPerRead {
		entries, err := store.Audit.Scan(v.r, since)
		for _, e := range entries {
			var before wire.Pool
			if e.Action == "pool.update" && json.Unmarshal([]byte(e.Before), &before) == nil && before.Slots > 0 {
				c.past = append(c.past, formerSize{before.Slots, e.At})
			}
		}
		if err != nil || len(entries) < changesPerRead {
			c.knownFrom = from
			return c, err
		}
		last := entries[len(entries)-1]
		c.knownFrom, since.After = last.At, table.Key{last.At, last.ID}
	}
	return c, nil
}

// meanSlots is the pool's mean size over a window.
func (c capacity) meanSlots(w Window) float64 {
	var slotSeconds float64
	slots, to := c.present, w.To
	for _, former := range c.past {
		if !former.until.After(w.From) {
			break
		}
		if former.until.Before(to) {
			slotSeconds += float64(slots) * to.Sub(former.until).Seconds()
			to = former.until
		}
		slots = former.slots
	}
	if !w.To.After(w.From) {
		return float64(slots)
	}
	return (slotSeconds + float64(slots)*to.Sub(w.From).Seconds()) / w.To.Sub(w.From).Seconds()
}
