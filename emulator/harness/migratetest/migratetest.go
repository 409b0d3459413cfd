// Package migratetest gives tests the data that an earlier release wrote, with
// work waiting and running. record_test.go shows what it holds.
//
//	data := migratetest.Open(t, 1)
//	data.Update(t, func(w table.Writer) { ... }) // more old rows, if need be
//	data.Migrate(t)
//	data.Verify(t)
//	data.Run(t, virtual.Options{}, func(t *testing.T, sys *virtual.System) { ... })
package migratetest

import (
	"archive/zip"
	"bytes"
	"context"
	"embed"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/service/migrate"
	"github.com/fairlane-scheduler/fairlane/shared/service/verify"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

//go:embed testdata/*.zip
var archives embed.FS

// Data is a store of an old format.
type Data struct {
	// The clock of Store stands still at Now, which begins as Migrated.
	Store  lifecycle.Store
	Now    time.Time
	Sealer *seal.Sealer
	// Dir is a data folder that holds the keys and the embedded store.
	Dir string

	sealKey []byte
}

// Open returns a copy of a format's data in the embedded store.
func Open(t *testing.T, version int) *Data {
	t.Helper()
	d := unpack(t, version)
	db, err := embedded.Open(embedded.Options{Dir: filepath.Join(d.Dir, "store"), Schemas: store.Schemas()})
	check(t, err)
	t.Cleanup(func() { db.Close() })
	d.Store.DB = db
	return d
}

// unpack is Open for a test that opens the store itself.
func unpack(t *testing.T, version int) *Data {
	t.Helper()
	packed, err := fs.ReadFile(archives, fmt.Sprintf("testdata/format%d.zip", version))
	check(t, err)
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	check(t, err)
	d := &Data{Dir: t.TempDir(), Now: Migrated}
	d.Store = lifecycle.Store{Rules: lifecycle.DefaultRules, Clock: func() time.Time { return d.Now }}
	check(t, os.CopyFS(d.Dir, archive))
	d.sealKey, err = base64.StdEncoding.DecodeString(d.File(t, "seal.key"))
	check(t, err)
	d.Sealer, err = seal.New(d.sealKey)
	check(t, err)
	return d
}

// File reads one of the folder's files.
func (d *Data) File(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(d.Dir, name))
	check(t, err)
	return string(text)
}

// Update commits writes.
func (d *Data) Update(t *testing.T, write func(table.Writer)) {
	t.Helper()
	check(t, d.Store.DB.Update(t.Context(), func(w table.Writer) error { write(w); return nil }))
}

// Rows returns a table's rows, or those whose key begins with prefix.
func Rows[R any](t *testing.T, d *Data, from *table.Table[R], prefix ...any) (rows []*R) {
	t.Helper()
	check(t, d.Store.DB.View(t.Context(), func(r table.Reader) (err error) {
		rows, err = from.Scan(r, table.Range{Prefix: prefix})
		return err
	}))
	return rows
}

// Options are those of a migration that waits for nothing.
func (d *Data) Options() migrate.Options { return migrate.Options{Store: d.Store, Sealer: d.Sealer} }

// Migrate runs every step.
func (d *Data) Migrate(t *testing.T) {
	t.Helper()
	_, err := migrate.Run(t.Context(), d.Options())
	check(t, err)
}

// Verify fails the test for each invariant that does not hold.
func (d *Data) Verify(t *testing.T) {
	t.Helper()
	result, err := verify.Check(t.Context(), d.Store, verify.Options{})
	check(t, err)
	for _, v := range result.Violations {
		t.Errorf("verify: %s (pool %s, tenant %s): %s", v.Invariant, v.Pool, v.Tenant, v.Detail)
	}
}

// Run starts all of Fairlane on a copy of the migrated data, in virtual time from Now.
func (d *Data) Run(t *testing.T, o virtual.Options, test func(*testing.T, *virtual.System)) {
	t.Helper()
	rows, err := Snapshot(t.Context(), d.Store.DB)
	check(t, err)
	synctest.Test(t, func(t *testing.T) {
		o.Start, o.SealKey = d.Now, d.sealKey
		o.Fill = func(db table.DB) error { return restore(t.Context(), db, rows) }
		test(t, virtual.New(t, o))
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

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
	// spannerFile holds the rows as Spanner had them: a CommitRequest in JSON.
	spannerFile = "spanner.json"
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

// restore writes a snapshot. Inbox messages get new commit times, in the order of their old ones.
func restore(ctx context.Context, db table.DB, rows []table.RowWrite) error {
	sentAt := func(c table.RowWrite) (at time.Time) {
		if message, ok := c.Row.(*store.InboxMessage); ok {
			return message.At
		}
		return at
	}
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b table.RowWrite) int { return sentAt(a).Compare(sentAt(b)) }) {
		if err := db.Update(ctx, func(w table.Writer) error { w.Write(row); return nil }); err != nil {
			return err
		}
	}
	return nil
}
