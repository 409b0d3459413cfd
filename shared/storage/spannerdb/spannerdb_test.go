package spannerdb_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table/tabletest"
)

func open(t *testing.T, host, name string, created, known []*table.Schema) *spannerdb.DB {
	t.Helper()
	database := "projects/test/instances/test/databases/" + name
	if err := google.CreateDatabase(t.Context(), host, database, spannerdb.DDL(created)); err != nil {
		t.Fatal(err)
	}
	db, err := spannerdb.Open(t.Context(), spannerdb.Options{Database: database, EmulatorHost: host, Schemas: known})
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func TestConformance(t *testing.T) {
	host, count := googletest.Spanner(t), 0
	tabletest.Run(t, func(t *testing.T, created, known []*table.Schema) table.DB {
		t.Helper()
		count++
		return open(t, host, fmt.Sprint("db", count), created, known)
	})
}

// Separate clients share no lock, like separate processes.
func TestClientsShareAnEmulator(t *testing.T) {
	type counter struct{ ID, Value int }
	const clients, rounds = 4, 25
	counters := table.Define[counter]("Counters", 1)
	host, schemas := googletest.Spanner(t), []*table.Schema{counters.Schema()}

	var dbs [clients]*spannerdb.DB
	for i := range dbs {
		dbs[i] = open(t, host, "shared", schemas, schemas)
		defer dbs[i].Close()
	}
	var group errgroup.Group
	for i := range clients * rounds {
		group.Go(func() error {
			return dbs[i%clients].Update(t.Context(), func(w table.Writer) error {
				// The driver has to retry an abort even if the callback hides it.
				row, _ := counters.Get(w, 0)
				if row == nil {
					row = &counter{}
				}
				row.Value++
				counters.Put(w, row)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	var got *counter
	err := dbs[0].View(t.Context(), func(r table.Reader) (err error) {
		got, err = counters.Get(r, 0)
		return err
	})
	if err != nil || got.Value != clients*rounds {
		t.Errorf("got %+v, %v; want the value %d", got, err, clients*rounds)
	}
}

func TestDDL(t *testing.T) {
	type row struct {
		Shard int
		At    time.Time `table:"commit,desc"`
		Sizes [2]float64
		Tags  map[string]string
		Until time.Time `table:"expires"`
	}
	rows := table.Define[row]("Rows", 2)
	rows.Index("RowsByTime", "At", "Shard")
	want := []string{
		"CREATE TABLE `Rows` (\n" +
			"  `Shard` INT64 NOT NULL,\n" +
			"  `At` TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true),\n" +
			"  `Sizes` ARRAY<FLOAT64>,\n" +
			"  `Tags` STRING(MAX),\n" +
			"  `Until` TIMESTAMP,\n" +
			") PRIMARY KEY (`Shard`, `At` DESC),\n" +
			"  ROW DELETION POLICY (OLDER_THAN(`Until`, INTERVAL 0 DAY))",
		"CREATE INDEX `RowsByTime` ON `Rows` (`At` DESC, `Shard`)",
	}
	if diff := cmp.Diff(want, spannerdb.DDL([]*table.Schema{rows.Schema()})); diff != "" {
		t.Errorf("DDL (-want +got):\n%s", diff)
	}
}
