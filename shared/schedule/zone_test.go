package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestZoneTablesAgreeWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name := range strings.FieldsSeq(zoneNames) {
		location, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		zone, err := findZone(strings.ToUpper(name))
		if err != nil {
			t.Fatal(err)
		}
		for range 50 {
			for _, second := range []int64{random.Int64N(1 << 32), minMilli/1000 + random.Int64N((maxMilli-minMilli)/1000)} {
				p := zone.periodAt(second)
				if second < p.start || second >= p.end {
					t.Fatalf("%s: %+v does not contain %d", name, p, second)
				}
				want := map[int64]int64{second: p.offset, p.start - 1: p.previous, p.start: p.offset, p.end - 1: p.offset}
				for probe, offset := range want {
					if _, actual := time.Unix(probe, 0).In(location).Zone(); int64(actual) != offset {
						t.Fatalf("%s: %+v, but the offset at %d is %d", name, p, probe, actual)
					}
				}
			}
		}
	}
}
