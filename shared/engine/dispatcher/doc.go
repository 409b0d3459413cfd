// Package dispatcher runs a pool: it admits instants, gives out slots and
// enqueues tasks.
//
// One dispatcher at a time holds a pool's lease, for a Term. It is then the only
// writer of the pool's counters and lines, so it can keep them in memory: the
// counters whole, and of each line only the first few entries. A round
//
//  1. reads, in one snapshot, the inbox and the next entries of lines that run low;
//  2. admits instants and jobs for later that are nearly due, taking tenants in weighted turns;
//  3. asks package fair who gets each free slot;
//  4. commits all of it, if the lease's epoch is still its own;
//  5. enqueues a task for each batch of slots.
//
// A round costs what it moves, and each step has a bound. If its commit fails, or
// may have, the Term is thrown away and the next is loaded from the store, with
// smaller bounds if the round was too large. If the process dies between steps 4
// and 5, the sweep finds the unclaimed slots and enqueues them again.
package dispatcher
