// Package quarantine keeps a panic over one trigger or job from stopping the
// others that share its transaction.
//
// It finds the definitions that cause the panic, and runs the transaction again
// with those shown as undecodable. Their fires then fail as unreadable, and can
// be redriven once the fault is mended. A panic that no definition explains is
// only an error: dropping fires to get past it could lose all of them.
package quarantine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ErrPanic is in the chain of the error that a panic became.
var ErrPanic = errors.New("panic")

var errRehearsal = errors.New("rolled back on purpose")

// Update is books.Update for a Change that serves many fires at once.
func Update(ctx context.Context, storage lifecycle.Store, pool string, apply func(*lifecycle.Tx) error) (*store.EventBatch, error) {
	run := func(db *screenedDB, apply func(*lifecycle.Tx) error) (*store.EventBatch, error) {
		screened := storage
		db.DB, screened.DB = storage.DB, db
		return screened.Update(ctx, pool, apply)
	}
	first := &screenedDB{}
	events, err := run(first, apply)
	if !errors.Is(err, ErrPanic) {
		return events, err
	}
	panicsWithOnly := func(shown definition) bool {
		_, err := run(&screenedDB{hides: func(d definition) bool { return d != shown }},
			func(tx *lifecycle.Tx) error { return errors.Join(apply(tx), errRehearsal) })
		return errors.Is(err, ErrPanic)
	}
	var culprits []definition
	if !panicsWithOnly(definition{}) {
		culprits = slices.DeleteFunc(first.read, func(d definition) bool { return !panicsWithOnly(d) })
	}
	if len(culprits) == 0 {
		return nil, err
	}
	cause := err
	if events, err = run(&screenedDB{hides: func(d definition) bool { return slices.Contains(culprits, d) }}, apply); err == nil {
		for _, d := range culprits {
			slog.ErrorContext(ctx, "a definition causes a panic, so its fires fail as unreadable",
				"table", d.schema.Name, "tenant", d.tenant, "name", d.name, "error", cause)
		}
	}
	return events, err
}

// definition names the row of a trigger or a job.
type definition struct {
	schema       *table.Schema
	tenant, name string
}

// screenedDB turns a panic into an error. It notes the definitions that are read
// or, if hides is set, shows those that it names as undecodable.
type screenedDB struct {
	table.DB
	hides func(definition) bool
	read  []definition
}

func (db *screenedDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	return db.DB.Update(ctx, func(w table.Writer) (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("%w: %v\n%s", ErrPanic, p, debug.Stack())
			}
		}()
		db.read = nil
		return fn(screen{w, db})
	})
}

type screen struct {
	table.Writer
	db *screenedDB
}

func (s screen) ReadRows(schema *table.Schema, keys []table.Key) ([]table.Row, error) {
	if schema != store.Triggers.Schema() && schema != store.Jobs.Schema() {
		return s.Writer.ReadRows(schema, keys)
	}
	if s.db.hides == nil {
		for _, key := range keys {
			s.db.read = append(s.db.read, definitionAt(schema, key))
		}
		return s.Writer.ReadRows(schema, keys)
	}
	var damage table.DamagedRows
	rows := make([]table.Row, len(keys))
	for i, key := range keys {
		if s.db.hides(definitionAt(schema, key)) {
			damage.Add(schema, key, errors.New("set aside after a panic"))
			continue
		}
		row, err := s.Writer.ReadRows(schema, keys[i:i+1])
		if damaged, ok := errors.AsType[*table.DecodeError](err); ok {
			damage.Add(schema, key, damaged.Cause)
		} else if err != nil {
			return nil, err
		}
		rows[i] = row[0]
	}
	return rows, damage.Err()
}

func definitionAt(schema *table.Schema, key table.Key) definition {
	tenant, _ := key[0].(string)
	name, _ := key[1].(string)
	return definition{schema, tenant, name}
}
