package store_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func afterMillis(n int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(n) * time.Millisecond) }

func TestARateWindowIsFreeWhenEnoughCallsHaveStoppedCounting(t *testing.T) {
	var window store.RateWindow
	now := afterMillis(0)
	window.Add(store.CountedCalls{Permit: 7, Count: 4, Until: afterMillis(3000)}, now)
	window.Add(store.CountedCalls{Count: 2, Until: afterMillis(500)}, now)
	window.Add(store.CountedCalls{Count: 3, Until: afterMillis(100)}, now)
	wantFreeAt := func(want map[int]int) {
		t.Helper()
		for limit, millis := range want {
			if got := window.FreeAt(limit, now); !got.Equal(afterMillis(millis)) {
				t.Errorf("under a limit of %d: free after %s, want %d ms", limit, got.Sub(afterMillis(0)), millis)
			}
		}
	}
	wantFreeAt(map[int]int{10: 0, 9: 100, 7: 100, 6: 500, 4: 3000, 1: 3000})

	now = afterMillis(100)
	if window.Shorten(7, afterMillis(3001), now) || !window.Shorten(7, afterMillis(500), now) || window.Shorten(7, afterMillis(400), now) {
		t.Error("a permit should be shortened once, and never lengthened")
	}
	wantFreeAt(map[int]int{7: 100, 6: 500, 1: 500})
	if len(window.Calls) != 1 {
		t.Errorf("got %+v, want one entry for the calls that end together", window.Calls)
	}
}

func TestARateWindowStopsGrowingAtItsBound(t *testing.T) {
	var window store.RateWindow
	now := afterMillis(0)
	for permit := 1; window.FreeAt(1e9, now).Equal(now) && permit <= 2*store.MaxRateWindowEntries; permit++ {
		window.Add(store.CountedCalls{Permit: int64(permit), Count: 1, Until: afterMillis(permit)}, now)
	}
	if len(window.Calls) != store.MaxRateWindowEntries || !window.FreeAt(1e9, now).Equal(afterMillis(1)) {
		t.Errorf("%d entries, free at %s", len(window.Calls), window.FreeAt(1e9, now))
	}
}
