package chaos

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	seeds    = flag.Uint64("seeds", 200, "run the seeds from 1 to this")
	onlySeed = flag.Uint64("seed", 0, "run this seed alone, and show its requests if it fails")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(&logs))
	debug.SetGCPercent(400) // the heap is small, and all of it is garbage after each seed
	os.Exit(m.Run())
}

func TestSeeds(t *testing.T) {
	first, last := uint64(1), *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	var mu sync.Mutex
	seen := map[string]int{}
	panics := logs.watch(t, "panic")
	t.Run("seed", func(t *testing.T) {
		for seed := first; seed <= last; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				p := drawPlan(seed)
				got := simulate(t, seed, p, nil)
				for _, f := range got.findings[:min(len(got.findings), 5)] {
					t.Errorf("%s: %s", f.invariant, f.detail)
				}
				if t.Failed() {
					t.Logf("plan %+v\nagain: go test ./emulator/chaos -run Seeds -seed %d -count 50 -failfast", p, seed)
					if first == last {
						t.Log(strings.Join(got.trace, "\n"))
					}
				}
				mu.Lock()
				defer mu.Unlock()
				for event, n := range got.seen {
					seen[event] += n
				}
			})
		}
	})
	if found := panics(); len(found) > 0 {
		t.Errorf("%d panics were recovered, first: %s", len(found), found[0])
	}
	for _, event := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[event], event)
	}
}

// logs takes the place of the product's log, which would bury a failure.
var logs logWatch

type logWatch struct {
	mu      sync.Mutex
	text    string
	matches []string
}

// watch collects, until the test ends, the warnings and errors that hold text.
func (l *logWatch) watch(t *testing.T, text string) (matches func() []string) {
	set := func(text string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.text, l.matches = text, nil
	}
	set(text)
	t.Cleanup(func() { set("") })
	return func() []string {
		l.mu.Lock()
		defer l.mu.Unlock()
		return slices.Clone(l.matches)
	}
}

func (l *logWatch) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(a slog.Attr) bool { line += " " + a.String(); return true })
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text != "" && strings.Contains(line, l.text) {
		l.matches = append(l.matches, line)
	}
	return nil
}

func (l *logWatch) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l *logWatch) WithAttrs([]slog.Attr) slog.Handler               { return l }
func (l *logWatch) WithGroup(string) slog.Handler                    { return l }
