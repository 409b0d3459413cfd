// Package fair decides who gets a pool's next free slot.
//
// It is pure: counters, queue heads and the time go in, and picks come out. The
// dispatcher and the simulator run the same code. A round is
//
//	Release each attempt that has ended, and SetHead for each queue that changed
//	Pick, then SetHead with that queue's next entry, until Pick says false
//	Arm likewise
//	store the Account of each tenant named above, and the Floors
//	sleep until NextWake, until NextArmable is near, or until there is news
//
// # The rule
//
// Tier first: a tier starts work only while the total in flight is under its
// [Limits.Ceiling], and a lower tier only when no higher one has eligible work.
//
// Then share: the tenant with the least work in flight in the lane per unit of
// weight. This needs no estimate of how long a job will take, and it is right
// again as soon as slots turn over.
//
// Then service: slot-time per unit of weight, charged at Release, when it is
// first known. A pick lifts the tenant's service to the lane's floor and the
// floor to the tenant's service, as in start-time fair queuing, so idling banks
// nothing. The least of max(service, floor) + 1 s / weight goes first, so weight
// counts even among tenants that have had nothing yet. After that come the
// heavier, the one served least before, the older head, and a lot.
//
// Whole slots cannot express a share of less than one. The eligible tenants of a
// tier divide what they hold plus what the tier may still take; when that gives
// any of them less than a slot, all who are below their share are tied and
// service decides. Leaving out those at their share is what stops a tenant from
// taking every slot before its first job has been charged. Such a pick raises
// the floor only as far as the least served eligible tenant. Raising it to the
// winner would wipe out what a passed-over tenant is owed, and on two or three
// slots the tenant with the longer jobs would then get far more than its weight.
//
// # The reserve, and the lower lanes
//
// Inside the reserve only the least loaded tenants of the first tier may start,
// and of them only those that hold fewer slots than are free. A crowd that grows
// together therefore stops while as many slots are free as each of them holds.
// Tenants that come one after another each take half of what is left. The floor
// stops at the least served waiting tenant that holds fewer than the reserve.
//
// A lower lane at its ceiling still gives one slot to each tenant that holds none
// in it and has no on-time work ready, while the reserve is mostly free and the
// lane is nearly empty. That comes after every higher tier has had its chance.
//
// # Bounds
//
// While every share is at least one slot, a tenant is picked only when it has the
// least load, so the pick leaves it at most one slot ahead of any eligible rival,
// weight for weight. Nothing is preempted: a newcomer gets half of the reserve at
// once and the rest of its share as running jobs end. On one slot, the service of
// two tenants that stay backlogged differs by at most one job and one second per
// unit of weight.
//
// # The rate and arming
//
// An armed fire pays its token as of its due time, not as of the call to Arm.
// Work that is within the rate, evenly spread or all on one second, therefore
// leaves the bucket where it would be without arming, and a burst larger than the
// bucket gains nothing by being known early. Account.RefilledAt is then in the
// future. Work that turns up before that time spends from what the armed fires
// have left, so it may run ahead of the rate, or wait, by at most the horizon.
// The long-run rate is exact. A tenant arms nothing while its due work is short
// of a token, and nobody arms while due work is short of a slot.
//
// A strict rate has a shallow bucket, so its picks are nearly even. That only
// keeps slots from idling: package runner holds the rate at the target.
//
// # Cost
//
// Each tier keeps a line of the tenants that their own limits allow to start. A
// tenant that is held, or whose work is not ready, is in no line: it has at most
// an alarm in a heap, for when its head is ready or its token arrives. Limits of
// the pool open and close whole lines. A line is made of treaps and not heaps
// because "whose turn it is among those under a load" has a bound that moves with
// every pick. Each call costs expected O(log n) for each tenant that has changed,
// whose alarm has passed, or that the floor has reached, which it does at most
// once between two changes. Pick allocates nothing. Only a SetLimits that resizes
// the reserve visits every tenant.
//
// A time earlier than one that the pool has decided at counts as that one.
package fair
