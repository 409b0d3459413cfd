package store_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func setFormat(t *testing.T, db table.DB, format store.Format) {
	t.Helper()
	format.Product = store.Product
	if err := db.Update(t.Context(), func(w table.Writer) error { store.Formats.Put(w, &format); return nil }); err != nil {
		t.Fatal(err)
	}
}

func setSlots(t *testing.T, db table.DB, slots int) error {
	return db.Update(t.Context(), func(w table.Writer) error {
		store.Pools.Put(w, &store.Pool{Name: store.DefaultPool, Slots: slots})
		return nil
	})
}

func TestAWarmProcessRefusesAFormatThatIsNotItsOwn(t *testing.T) {
	const own = store.FormatVersion
	for advice, format := range map[string]store.Format{
		"run fairlane migrate": {Version: own - 1},
		"run a newer one":      {Version: own + 1},
		"is being migrated":    {Version: own, Migration: &store.Migration{To: own + 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := prepared(t, func(table.Writer) {})
			warm := store.GuardFormat(db)
			if err := setSlots(t, warm, 7); err != nil {
				t.Fatal(err)
			}
			setFormat(t, db, format)
			time.Sleep(store.FormatCacheTime)
			for _, err := range []error{
				setSlots(t, warm, 8), warm.View(t.Context(), func(table.Reader) error { return nil }), store.Prepare(t.Context(), db),
			} {
				if err == nil || !strings.Contains(err.Error(), advice) {
					t.Errorf("got %v, want %q", err, advice)
				}
			}
			if pool := defaultPool(t, db); pool.Slots != 7 {
				t.Errorf("the refused write left %d slots", pool.Slots)
			}
			setFormat(t, db, store.Format{Version: own})
			if err := setSlots(t, warm, 9); err != nil {
				t.Errorf("once the format is its own: %v", err)
			}
		})
	}
}

func TestTheFormatIsReadOnceInEachPeriodOfTrust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counted := table.NewCountingDB(prepared(t, func(table.Writer) {}))
		db := store.GuardFormat(counted)
		for range 1000 {
			if err := setSlots(t, db, 7); err != nil {
				t.Fatal(err)
			}
			time.Sleep(store.FormatCacheTime / 250)
		}
		if reads := counted.Counts().Reads; reads != 4 {
			t.Errorf("%d reads in four periods", reads)
		}
	})
}

func TestATransactionThatOutlastsTheTrustReadsTheFormatBeforeItCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := prepared(t, func(table.Writer) {})
		warm := store.GuardFormat(db)
		if err := setSlots(t, warm, 7); err != nil {
			t.Fatal(err)
		}
		setFormat(t, db, store.Format{Version: store.FormatVersion + 1})
		err := warm.Update(t.Context(), func(w table.Writer) error {
			store.Pools.Put(w, &store.Pool{Name: store.DefaultPool, Slots: 8})
			time.Sleep(store.FormatCacheTime)
			return nil
		})
		if pool := defaultPool(t, db); err == nil || pool.Slots != 7 {
			t.Errorf("got %v and %d slots, want a refusal and 7", err, pool.Slots)
		}
	})
}
