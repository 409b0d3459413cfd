package migratetest

import (
	"context"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// The old release ran from Began until all its functions were killed at Stopped.
var (
	Began    = time.Date(2026, 6, 1, 9, 0, 0, 0, time.UTC)
	Stopped  = Began.Add(30*time.Minute + 20*time.Second)
	Migrated = Stopped.Add(10 * time.Minute)
)

// WorkerDeadline is about when the deadline of the job "worker" passes.
var WorkerDeadline = Stopped.Add(4*time.Minute + 30*time.Second)

// The files that lie beside the store.
const (
	// KeyFile holds an operator's key of the tenant acme.
	KeyFile = "acme.key"
	// TokenFile holds the callback token of acme's job "worker".
	TokenFile = "worker.token"
	// SpannerFile holds the rows as Spanner had them: a CommitRequest in JSON.
	SpannerFile = "spanner.json"
)

// TargetURL begins the URL of every target. Nothing may dial it.
const TargetURL = "http://127.0.0.1:9"

// Snapshot returns a write for each row of a store.
func Snapshot(ctx context.Context, db table.DB) (rows []table.RowWrite, err error) {
	err = db.View(ctx, func(r table.Reader) error {
		for _, schema := range store.Schemas() {
			found, err := r.ReadRanges(schema, []table.Range{{}})
			if err != nil {
				return err
			}
			for _, row := range found[0] {
				rows = append(rows, table.RowWrite{Schema: schema, Row: row})
			}
		}
		return nil
	})
	return rows, err
}

// Restore writes a snapshot. Letters get new commit times, in the order of their old ones.
func Restore(ctx context.Context, db table.DB, rows []table.RowWrite) error {
	posted := func(c table.RowWrite) (at time.Time) {
		if message, ok := c.Row.(*store.InboxMessage); ok {
			return message.At
		}
		return at
	}
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b table.RowWrite) int { return posted(a).Compare(posted(b)) }) {
		if err := db.Update(ctx, func(w table.Writer) error { w.Write(row); return nil }); err != nil {
			return err
		}
	}
	return nil
}
