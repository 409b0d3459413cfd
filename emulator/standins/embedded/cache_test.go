package embedded

import (
	"math/rand/v2"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// The rows are so large that the cache turns over many times.
func TestWriterReadsTheLatestThroughItsCache(t *testing.T) {
	type blob struct {
		ID, Version int
		Data        []byte
	}
	blobs := table.Define[blob]("Blobs", 1)
	db := mustOpen(t, Options{Schemas: []*table.Schema{blobs.Schema()}})
	random, data := rand.New(rand.NewPCG(3, 4)), make([]byte, generationBytes/20)
	var versions [30]int
	for step := 1; step < 400; step++ {
		read, written, remove := random.IntN(len(versions)), random.IntN(len(versions)), random.IntN(3) == 0
		check(t, db.Update(t.Context(), func(w table.Writer) error {
			row, err := blobs.Get(w, read)
			if row == nil {
				row = &blob{}
			}
			if row.Version != versions[read] {
				t.Errorf("step %d: row %d has version %d, want %d", step, read, row.Version, versions[read])
			}
			if remove {
				versions[written] = 0
				blobs.Delete(w, written)
			} else {
				versions[written] = step
				blobs.Put(w, &blob{written, step, data})
			}
			return err
		}))
	}
}
