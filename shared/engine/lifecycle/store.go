package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Rules are the deployment's settings that transitions depend on.
type Rules struct {
	// Grace is how late an instant may be before it counts as missed.
	Grace time.Duration
	// Retention is how long history is kept.
	Retention time.Duration
}

// DefaultRules are a grace of a minute and 30 days of history.
var DefaultRules = Rules{Grace: time.Minute, Retention: 30 * 24 * time.Hour}

// ClockSkew is how far apart the clocks of two functions may be.
const ClockSkew = time.Minute

// Store is a database, with the rules and the clock that its transactions use.
type Store struct {
	DB table.DB
	Rules
	// Clock stands in for time.Now when set.
	Clock func() time.Time
}

// Now reads the clock. The result has no monotonic part, like a stored time.
func (s Store) Now() time.Time {
	if s.Clock != nil {
		return s.Clock().UTC()
	}
	return time.Now().UTC()
}

// PublishEvents publishes committed event batches. It may fail silently: the
// sweep publishes again any batch that has not been counted.
type PublishEvents func(ctx context.Context, batches []*store.EventBatch)

// Update calls apply in a transaction, and again if that aborts. If any attempts
// ended, it returns their events for the caller to publish.
func (s Store) Update(ctx context.Context, pool string, apply func(*Tx) error) (*store.EventBatch, error) {
	var events *store.EventBatch
	if err := s.DB.Update(ctx, func(w table.Writer) (err error) {
		events, err = s.Begin(w, pool).run(apply)
		return err
	}); err != nil {
		return nil, err
	}
	return events, nil
}

// ErrPanic is in the chain of an error that a panic was turned into.
var ErrPanic = errors.New("panic")

// PanicToError, when deferred, recovers from a panic and stores it in err.
func PanicToError(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%w: %v\n%s", ErrPanic, p, debug.Stack())
	}
}

// definition names the row of a trigger or a job.
type definition struct {
	table string
	scopedName
}

// UpdateShared is Update for a transaction that serves many triggers and jobs,
// where a panic over one of them must not stop the rest.
//
// After a panic the transaction runs again, and keeps note of the definition that
// it is using. If it panics again, that one is treated as a damaged row from then
// on: its fires fail as unreadable, and can be redriven. A panic that this does not
// get past is returned as ErrPanic, since dropping more fires could lose them all.
func (s Store) UpdateShared(ctx context.Context, pool string, apply func(*Tx) error) (events *store.EventBatch, err error) {
	var setAside map[definition]error // nil until the first panic
	for {
		var inUse definition
		err = s.DB.Update(ctx, func(w table.Writer) (err error) {
			defer PanicToError(&err)
			tx := s.Begin(w, pool)
			if setAside != nil {
				watchDefinitions(&tx.triggers, &inUse, setAside)
				watchDefinitions(&tx.jobs, &inUse, setAside)
			}
			events, err = tx.run(apply)
			return err
		})
		switch {
		case err == nil:
			for d, cause := range setAside {
				slog.ErrorContext(ctx, "a definition causes a panic, so its fires fail as unreadable",
					"table", d.table, "tenant", d.tenant, "name", d.name, "error", cause)
			}
			return events, nil
		case !errors.Is(err, ErrPanic), setAside[inUse] != nil:
			return nil, err
		case setAside == nil:
			setAside = map[definition]error{}
		default:
			setAside[inUse] = err
		}
	}
}

// watchDefinitions has a cache keep inUse up to date, and show the rows of setAside as damaged.
func watchDefinitions[R any](cache *rowCache[scopedName, R], inUse *definition, setAside map[definition]error) {
	tableName := cache.table.Schema().Name
	cache.onUse = func(id scopedName) { *inUse = definition{tableName, id} }
	for d := range setAside {
		if d.table == tableName {
			cache.markDamaged(d.scopedName)
		}
	}
}
