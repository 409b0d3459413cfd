package store_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheDDLFilesCreateTheTablesThatTheCodeDefines(t *testing.T) {
	applied, err := google.SchemaOf(must(store.DDL()))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(must(google.SchemaOf(spannerdb.DDL(store.Schemas()))), applied); diff != "" {
		t.Errorf("schema (-code +files):\n%s", diff)
	}
}

func TestTheDDLFilesBringEveryReleasedDatabaseToTheTablesThatTheCodeDefines(t *testing.T) {
	host, files := googletest.Spanner(t), must(store.DDL())
	schemaAfter := func(name string, applies ...[]string) google.Schema {
		database := "projects/test/instances/test/databases/" + name
		for _, ddl := range applies {
			if err := google.CreateDatabase(t.Context(), host, database, ddl); err != nil {
				t.Fatal(err)
			}
		}
		return must(google.ReadSchema(t.Context(), host, database))
	}
	defined := schemaAfter("defined", spannerdb.DDL(store.Schemas()))
	if diff := cmp.Diff(defined, schemaAfter("fresh", files)); diff != "" {
		t.Errorf("schema of a new database (-code +files):\n%s", diff)
	}
	for count := range released {
		if diff := cmp.Diff(defined, schemaAfter(fmt.Sprint("from", count), files[:count], files, files)); diff != "" {
			t.Errorf("schema of a database that had %d files (-code +files):\n%s", count, diff)
		}
	}
}

// released maps the number of files in each release to their hash. Add a line
// with each release that has new files.
var released = map[int]string{
	34: "0a6d519f02c4498fe7a54e61b7a2d666022384725b04b0da8f8ca049c4c2601a",
}

// Terraform answers any change to a statement that it has applied, even of
// whitespace, with a new database.
func TestTheDDLOnlyGrows(t *testing.T) {
	files := must(store.DDL())
	for count, want := range released {
		if len(files) < count || fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(files[:count], "")))) != want {
			t.Errorf("one of the first %d files was changed or removed: put the change in a new file", count)
		}
	}
}
