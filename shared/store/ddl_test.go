package store_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/store"
)

func TestTheDDLFilesCreateTheTablesThatTheCodeDefines(t *testing.T) {
	files, err := store.DDL()
	if err != nil {
		t.Fatal(err)
	}
	defined := spannerdb.DDL(store.Schemas())
	if len(files) != len(defined) {
		t.Errorf("there are %d files for %d statements", len(files), len(defined))
	}
	for i := range min(len(files), len(defined)) {
		if strings.TrimSpace(files[i]) != defined[i] {
			t.Errorf("file %04d holds\n%s\nbut the code defines\n%s", i+1, files[i], defined[i])
		}
	}
}

// Terraform answers any change to a statement that it has applied, even of
// whitespace, with a new database. Add a line here with each release's new files.
func TestTheDDLOnlyGrows(t *testing.T) {
	files, err := store.DDL()
	if err != nil {
		t.Fatal(err)
	}
	for count, want := range map[int]string{
		34: "0a6d519f02c4498fe7a54e61b7a2d666022384725b04b0da8f8ca049c4c2601a",
	} {
		if len(files) < count || fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(files[:count], "")))) != want {
			t.Errorf("one of the first %d files was changed or removed: put the change in a new file", count)
		}
	}
}
