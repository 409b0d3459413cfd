package lifecycle

import (
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// MustCancel reads in a snapshot whether each of some fires is in a state and must
// not go on. It takes no locks and reads no job, whose row may be large.
func (b Store) MustCancel(r table.Reader, pool string, ids []fire.ID, state fire.State) ([]bool, error) {
	return b.Begin(readOnly{r}, pool).mustCancel(ids, state)
}

func (tx *Tx) mustCancel(ids []fire.ID, state fire.State) ([]bool, error) {
	fires, err := tx.readFires(ids)
	if err == nil {
		err = tx.loadOwners(fires...)
	}
	doomed := make([]bool, len(fires))
	for i, f := range fires {
		if f == nil {
			doomed[i] = state == fire.Running // its attempt is of no use to anyone
		} else {
			doomed[i] = f.State == state && tx.fireContext(f).revocation(f) != ""
		}
	}
	return doomed, err
}

// readFires returns a fire or nil for each ID.
func (tx *Tx) readFires(ids []fire.ID) ([]*store.Fire, error) {
	if err := tx.fires.load(ids...); err != nil {
		return nil, err
	}
	fires := make([]*store.Fire, len(ids))
	for i, id := range ids {
		fires[i] = tx.fires.known[id]
	}
	return fires, nil
}

// readOnly lets a Change read a snapshot.
type readOnly struct{ table.Reader }

func (readOnly) Write(table.RowWrite) { panic("a write in a snapshot") }
