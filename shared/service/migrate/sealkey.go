package migrate

import (
	"errors"

	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// checkSealKey refuses a key that opens none of the first stored targets. With
// it, steps would take every target for damaged and pass over it.
func checkSealKey(r table.Reader, sealer *seal.Sealer) error {
	sample := table.Range{Limit: 8}
	targets, err := store.Targets.Scan(store.SkipDamaged(r), sample)
	if err != nil {
		return err
	}
	jobs, err := store.Jobs.Scan(store.SkipDamaged(r), sample)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		targets = append(targets, &store.SealedTarget{Tenant: job.Tenant, Sealed: job.Target})
	}
	var refusal error
	for _, t := range targets {
		if len(t.Sealed) == 0 {
			continue
		}
		if _, err := store.OpenTarget(sealer, t.Tenant, t.Sealed); !errors.Is(err, seal.ErrCannotOpen) {
			return nil
		}
		refusal = errors.New("the seal key does not open the stored targets: give the key that they were sealed with")
	}
	return refusal
}
