package lifecycle

import (
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

const (
	// jobBytes is how much of jobs' targets FitJobs lets a commit write again.
	jobBytes = 4 << 20
	// jobsPerRead keeps one read of the largest jobs below jobBytes.
	jobsPerRead = 50
)

// CountFittingCommit returns how many of some fires, from the first, one commit may end or
// redrive. Either writes a job's row again, target and all.
func (tx *Tx) CountFittingCommit(ids []fire.ID) (n int, err error) {
	size := 0
	for some := range slices.Chunk(ids, jobsPerRead) {
		var keys []owned
		for _, id := range some {
			if id.Trigger == "" {
				keys = append(keys, owned{id.Tenant, id.Job()})
			}
		}
		if err := tx.jobs.load(keys...); err != nil {
			return 0, err
		}
		for _, id := range some {
			if job := tx.jobs.known[owned{id.Tenant, id.Job()}]; job != nil {
				size += len(job.Target)
			}
			if size > jobBytes && n > 0 {
				return n, nil
			}
			n++
		}
	}
	return n, nil
}

// MoveJobsToLater moves jobs from their queue to the Later line, and returns those that
// still stood where their entries say.
func (tx *Tx) MoveJobsToLater(entries []*store.QueueEntry) (moved []*store.Fire, err error) {
	fires, err := tx.readFires(fireIDs(entries))
	for i, f := range fires {
		if holds(f, entries[i].QueueVersion) {
			tx.withdraw(f)
			f.InLaterQueue = true
			tx.enqueue(f, "").Armable = entries[i].Armable
			moved = append(moved, f)
		}
	}
	return moved, err
}
