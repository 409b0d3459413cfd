package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/migratetest"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/service/migrate"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func mustGet[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// afterCommitDB calls after once each commit has been made, and returns its error.
type afterCommitDB struct {
	table.DB
	after func() error
}

func (db afterCommitDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	if err := db.DB.Update(ctx, fn); err != nil {
		return err
	}
	return db.after()
}

func afterEachCommit(data *migratetest.Data, after func() error) migrate.Options {
	o := data.Options()
	o.Store.DB = afterCommitDB{o.Store.DB, after}
	return o
}

func storedFormat(t *testing.T, data *migratetest.Data) *store.Format {
	t.Helper()
	return migratetest.Rows(t, data, store.Formats)[0]
}

// contents returns the rows by table. Inbox messages are left out, since their keys are random.
func contents(t *testing.T, data *migratetest.Data) map[string][]table.Row {
	t.Helper()
	rows := map[string][]table.Row{}
	for _, write := range mustGet(migratetest.Snapshot(t.Context(), data.Store.DB)) {
		if write.Schema != store.Inbox.Schema() {
			rows[write.Schema.Name] = append(rows[write.Schema.Name], write.Row)
		}
	}
	return rows
}

// checkSameAsUndisturbed compares with a migration that ran from start to end, but
// for what differs between any two: sealed bytes, serials and the time of a commit.
func checkSameAsUndisturbed(t *testing.T, data *migratetest.Data) {
	t.Helper()
	undisturbed := migratetest.Open(t, 1)
	undisturbed.Now = data.Now
	undisturbed.Migrate(t)
	if diff := cmp.Diff(contents(t, undisturbed), contents(t, data),
		cmp.Comparer(func(a, b []byte) bool { return len(a) == len(b) }), cmp.Comparer(func(a, b schedule.Spec) bool { return reflect.DeepEqual(a, b) }),
		cmp.Exporter(func(reflect.Type) bool { return true }),
		cmpopts.IgnoreFields(store.Format{}, "Written"), cmpopts.IgnoreFields(store.Lease{}, "Serial"), cmpopts.IgnoreFields(store.SlotRef{}, "Serial"),
	); diff != "" {
		t.Errorf("rows (-undisturbed +got):\n%s", diff)
	}
	data.Verify(t)
}

var errKilled = errors.New("killed")

func TestAMigrationThatIsKilledAfterEveryCommitEndsTheSame(t *testing.T) {
	data := migratetest.Open(t, 1)
	killed := afterEachCommit(data, func() error { return errKilled })
	kills := 0
	for ; storedFormat(t, data).Version == 1; kills++ {
		if _, err := migrate.RunInPagesOf(t.Context(), killed, 2); !errors.Is(err, errKilled) || kills > 1000 {
			t.Fatalf("after %d kills: %v", kills, err)
		}
		if storedFormat(t, data).Migration == nil {
			continue
		}
		if store.Prepare(t.Context(), data.Store.DB) == nil {
			t.Fatal("a function accepted data that is half migrated")
		}
		for _, lease := range migratetest.Rows(t, data, store.Leases) {
			if lease.Until.Before(data.Now.AddDate(1, 0, 0)) {
				t.Fatalf("a dispatcher could take %s at %v", lease.Pool, lease.Until)
			}
		}
	}
	if kills < 6 {
		t.Errorf("only %d commits", kills)
	}
	checkSameAsUndisturbed(t, data)
}

func TestTwoMigrationsAtOnceVisitEachRowOnce(t *testing.T) {
	data := migratetest.Open(t, 1)
	data.Update(t, func(w table.Writer) {
		for i := range 1000 {
			store.Memberships.Put(w, &store.Membership{Email: fmt.Sprint(i), Tenant: "acme"})
		}
	})
	// Each waits for the other's commit before it makes its next.
	committed := [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	var visits [2]int
	var both errgroup.Group
	for i := range committed {
		both.Go(func() error {
			defer close(committed[1-i])
			o := afterEachCommit(data, func() error { committed[1-i] <- struct{}{}; <-committed[i]; return nil })
			_, err := migrate.RunWithStep(t.Context(), o, store.Memberships, func(w table.Writer, m *store.Membership) {
				visits[i]++
				store.Memberships.DeleteRow(w, m)
			})
			return err
		})
	}
	if err := both.Wait(); err != nil || visits[0] == 0 || visits[1] == 0 || visits[0]+visits[1] != 1000 {
		t.Errorf("got %v and %v visits, want 1000 between them", err, visits)
	}
	checkSameAsUndisturbed(t, data)
}

func TestEveryStepLeavesAConvertedRowAsItIs(t *testing.T) {
	data := migratetest.Open(t, 1)
	data.Migrate(t)
	data.Update(t, func(w table.Writer) {
		store.Formats.Put(w, &store.Format{Product: store.Product, Version: 1})
		for _, lease := range migratetest.Rows(t, data, store.Leases) {
			lease.Epoch--
			store.Leases.Put(w, lease)
		}
	})
	data.Migrate(t)
	checkSameAsUndisturbed(t, data)
}

// rewrite makes a fire's page cost about so many mutations.
func rewrite(mutations int) func(table.Writer, *store.Fire) {
	return func(w table.Writer, f *store.Fire) {
		for range mutations / len(store.Fires.Schema().Columns) {
			store.Fires.Replace(w, f)
		}
	}
}

func TestAPageThatIsTooLargeGetsSmaller(t *testing.T) {
	data := migratetest.Open(t, 1)
	visited, write := map[fire.ID]bool{}, rewrite(table.MaxMutations/30)
	if _, err := migrate.RunWithStep(t.Context(), data.Options(), store.Fires, func(w table.Writer, f *store.Fire) {
		visited[f.ID] = true
		write(w, f)
	}); err != nil {
		t.Fatal(err)
	}
	if fires := migratetest.Rows(t, data, store.Fires); len(fires) <= 30 || len(visited) != len(fires) {
		t.Errorf("visited %d of %d fires", len(visited), len(fires))
	}
}

func TestARowThatIsTooLargeStopsTheMigration(t *testing.T) {
	data := migratetest.Open(t, 1)
	_, err := migrate.RunWithStep(t.Context(), data.Options(), store.Fires, rewrite(2*table.MaxMutations))
	if !errors.Is(err, table.ErrTooLarge) || !strings.Contains(err.Error(), "the test's step") || storedFormat(t, data).Version != 1 {
		t.Errorf("got %v, want the step's name and the limit", err)
	}
}
