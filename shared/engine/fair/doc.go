// Package fair decides who gets a pool's next free slot.
//
// It is pure: counters, the first entry of each queue (its head) and the time go
// in, and picks come out. The dispatcher and the simulator both use it like this:
//
//	Release each attempt that has ended, and SetHead for each queue that changed
//	Pick, then SetHead with that queue's next entry, until Pick returns false
//	Arm in the same way, to give slots to work that is nearly due
//	store the Floors, and the Account of each tenant named above
//	sleep until NextWake, until NextArmable is near, or until something changes
//
// # The rule
//
// Tier comes first. A tier starts work only while the total in flight is under
// its [Limits.Ceiling], and only when no higher tier has work that may start.
//
// Then share. The slot goes to the tenant with the least load, which is its work
// in flight in the lane divided by its weight. Weights 3 and 1 have equal loads
// at 27 and 9 slots. This needs no estimate of how long a job will take.
//
// Then service, which is the slot-seconds that a tenant has used, divided by its
// weight, and is charged at Release. So that an idle tenant saves up no credit,
// service never counts as less than the lane's floor, which rises to the service
// of each winner (the virtual time of start-time fair queuing). The least of
// max(service, floor) + 1 s / weight wins, so weight counts even among tenants
// that have used nothing yet. [tieBreak] lists what decides after that.
//
// # Shares of less than one slot
//
// Weights 3 and 1 on one slot earn 0.75 and 0.25, which load cannot express. A
// tier's bidders divide what they hold plus what the tier may still take, and if
// that gives any of them less than a slot, service decides among all who are
// below their share. Leaving out the others stops a tenant from taking every slot
// before its first job has been charged. Such a pick raises the floor only to the
// least service of any bidder. Raising it to the winner's would erase the credit
// of a tenant that was passed over, and favour tenants with long jobs.
//
// # The reserve, and the lower lanes
//
// A slot of the reserve goes only to one of the first tier's least loaded tenants,
// and only if it holds fewer slots than are free. So ten tenants that grow together
// on 1,000 slots stop at 91 each, with 90 free. The floor does not pass a waiting
// tenant that holds fewer slots than the reserve.
//
// A lower lane at its ceiling still gives one slot to each tenant that holds none
// in it and has no on-time work ready: see [Limits.allowsSlotAboveCeiling].
//
// # Bounds
//
// While every share is at least one slot, only a tenant with the least load is
// picked, so it ends at most one slot ahead of any other bidder, weight for weight.
// Nothing is preempted: a newcomer gets half of the reserve at once and the rest of
// its share as running jobs end. On one slot, the service of two tenants that stay
// backlogged differs by at most one job and one second per unit of weight.
//
// # Slots that are still in use
//
// A [Plan] applies the same rule to slots whose calls have not ended, by picking as if they had. So
// a tenant keeps a slot from one short call to the next only while Pick would give it back.
//
// # The rate and arming
//
// An armed fire pays its token as of its due time, not as of the call to Arm. So
// work within the rate leaves the bucket as it would without arming, and a burst
// gains nothing by being known early. Account.RefilledAt is then in the future.
// Work that arrives before that time uses what the armed fires have left, so it
// may run ahead of the rate, or wait, by at most Arm's horizon. The long-run rate
// is exact. A tenant arms nothing while its due work lacks a token, and nobody
// arms while due work lacks a slot.
//
// A strict rate has a shallow bucket, so its picks are nearly even. That only
// keeps slots from idling: package runner enforces the rate at the target.
//
// # Bids, and the cost of a pick
//
// A tenant makes a [bid] in each lane where it has ready work that its own limits
// allow. Any other tenant costs nothing until it changes, or until its timer says
// that a head is ready or a token has arrived. The pool's limits apply to whole
// tiers, so reaching one moves no bid. Bids are kept in a [bidTree] and not a heap,
// because a pick asks for the best bid under some load, and that load keeps moving.
//
// Each call costs expected O(log n) for each tenant that has changed, whose timer
// has run out, or whose service the floor has reached, which happens at most once
// between two changes. Pick allocates nothing. Only a SetLimits that resizes the
// reserve visits every tenant.
package fair
