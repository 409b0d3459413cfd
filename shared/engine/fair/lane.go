package fair

// Lane is a kind of waiting work. Work in flight and service are counted per lane.
type Lane uint8

// The lanes, in the order in which they drain.
const (
	OnTime Lane = iota
	CatchUp
	Backfill
)

// Lanes is the number of lanes.
const Lanes = 3

func (l Lane) String() string { return [Lanes]string{"on-time", "catch-up", "backfill"}[l] }

// Queue is one of a tenant's lines of waiting fires.
type Queue uint8

// A tenant's queues. The first two make up the on-time lane.
const (
	Scheduled Queue = iota // first attempts of scheduled on-time fires
	Requested              // manual runs, jobs and on-time retries
	CatchUpQueue
	BackfillQueue
)

// Queues is the number of queues that a tenant has.
const Queues = 4

// Lane returns the lane that q belongs to.
func (q Queue) Lane() Lane { return [Queues]Lane{OnTime, OnTime, CatchUp, Backfill}[q] }

func (q Queue) String() string {
	return [Queues]string{"scheduled", "requested", "catch-up", "backfill"}[q]
}

// tier is where q's work competes while its tenant is within its rate.
func (q Queue) tier() Tier {
	return [Queues]Tier{TierOnTime, TierOnTime, TierCatchUp, TierBackfill}[q]
}

// Tier is a place in the shedding order.
type Tier uint8

// The tiers. The last is shed first.
const (
	TierOnTime    Tier = iota // on-time lane, tenant within its rate
	TierOverQuota             // on-time lane, tenant past its rate
	TierCatchUp
	TierBackfill
)

// Tiers is the number of tiers.
const Tiers = 4

func (t Tier) lane() Lane { return [Tiers]Lane{OnTime, OnTime, CatchUp, Backfill}[t] }

func (t Tier) String() string {
	return [Tiers]string{"on-time", "over-quota", "catch-up", "backfill"}[t]
}
