package store_test

import (
	"fmt"
	"testing"

	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func TestNewsIsSplitIntoBoundedLettersWithNothingLost(t *testing.T) {
	for _, n := range []int{0, 1, store.MaxLetterItems - 1, store.MaxLetterItems, store.MaxLetterItems + 1, 1000} {
		big := &store.Note{Tenant: "big", Changed: true, Received: 7, Finished: map[string]*store.Tally{}}
		news := store.News{PoolChanged: true, Releases: make([]store.Release, n), Notes: []*store.Note{big}}
		for i := range n {
			big.Add, big.Withdraw = append(big.Add, &store.Entry{}), append(big.Withdraw, &store.Entry{})
			big.Finished[fmt.Sprint(i)] = &store.Tally{}
			news.Notes = append(news.Notes, &store.Note{Tenant: fmt.Sprint(i), Received: 1})
		}
		var releases, added, withdrawn, tallies, received, changed int
		parts := news.Split()
		for _, part := range parts {
			if part.Items() > store.MaxLetterItems {
				t.Errorf("with %d of each, a letter has %d items", n, part.Items())
			}
			releases += len(part.Releases)
			for _, note := range part.Notes {
				if added += len(note.Add); added < n && (len(note.Withdraw) > 0 || note.Received > 0) {
					t.Errorf("with %d of each, something comes before the last addition", n)
				}
				withdrawn, tallies, received = withdrawn+len(note.Withdraw), tallies+len(note.Finished), received+int(note.Received)
				if note.Changed {
					changed++
				}
			}
		}
		if got, want := [...]int{releases, added, withdrawn, tallies, received, changed}, [...]int{n, n, n, n, n + 7, 1}; got != want || !parts[0].PoolChanged {
			t.Errorf("the letters hold %v, want %v", got, want)
		}
	}
}
