package store_test

import (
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
