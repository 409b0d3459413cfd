package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// prepared returns a new database that has been prepared, and then changed.
func prepared(t *testing.T, change func(table.Writer)) table.DB {
	t.Helper()
	db, err := embedded.Open(embedded.Options{Schemas: store.Schemas()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	if err := store.Prepare(t.Context(), db); err != nil {
		t.Fatal(err)
	}
	if err := db.Update(t.Context(), func(w table.Writer) error { change(w); return nil }); err != nil {
		t.Fatal(err)
	}
	return db
}

func defaultPool(t *testing.T, db table.DB) (pool *store.Pool) {
	t.Helper()
	if err := db.View(t.Context(), func(r table.Reader) (err error) {
		pool, err = store.Pools.Get(r, store.DefaultPool)
		return err
	}); err != nil || pool == nil {
		t.Fatalf("default pool = %v, %v", pool, err)
	}
	return pool
}

func TestANewDatabaseHasTheDefaultPool(t *testing.T) {
	if pool := defaultPool(t, prepared(t, func(table.Writer) {})); pool.Slots != 1000 || pool.Headroom != 0.1 {
		t.Errorf("default pool = %+v", pool)
	}
}

func TestPreparingAgainKeepsWhatAnOperatorSet(t *testing.T) {
	db := prepared(t, func(w table.Writer) { store.Pools.Put(w, &store.Pool{Name: store.DefaultPool, Slots: 7}) })
	if err := store.Prepare(t.Context(), db); err != nil {
		t.Fatal(err)
	}
	if pool := defaultPool(t, db); pool.Slots != 7 {
		t.Errorf("default pool = %+v", pool)
	}
}

func TestDataOfANewerFormatIsRefused(t *testing.T) {
	const newer = store.FormatVersion + 1
	db := prepared(t, func(w table.Writer) { store.Formats.Put(w, &store.Format{Product: "fairlane", Version: newer}) })
	for range 2 { // a refusal must not mend the version either
		if err := store.Prepare(t.Context(), db); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format version ", newer)) {
			t.Fatalf("error %v, want one that names version %d", err, newer)
		}
	}
}
