package dispatcher

import (
	"context"
	"errors"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// bounds is the most that one round may move.
type bounds struct {
	// lettersPerShard letters are read, and of those newsItems are taken.
	lettersPerShard, newsItems int
	// refills lines are read further, by refillRows entries together.
	refills, refillRows int

	admissions, evictions, picks int
}

// fullBounds keep a round under Spanner's 80,000 mutations even if every bound
// is reached at once, each by another tenant: about 25 for an item of news, 90
// for an admission, 150 for an eviction and 40 for a pick.
var fullBounds = bounds{
	lettersPerShard: 64, newsItems: 800,
	refills: 1024, refillRows: 16_384,
	admissions: 320, evictions: 64, picks: 500,
}

const (
	// maxHalvings brings every bound of fullBounds down to one or two.
	maxHalvings = 10
	// roundsToGrow is how many rounds must succeed before the bounds double again.
	roundsToGrow = 32
)

// roundSize makes rounds smaller after one has failed for its size, and lets
// them grow back. The zero value is full size.
type roundSize struct{ halvings, successes int }

func (s *roundSize) bounds() bounds {
	part := func(full int) int { return max(full>>s.halvings, 1) }
	b := fullBounds
	return bounds{
		lettersPerShard: part(b.lettersPerShard), newsItems: part(b.newsItems),
		refills: part(b.refills), refillRows: part(b.refillRows),
		admissions: part(b.admissions), evictions: part(b.evictions), picks: part(b.picks),
	}
}

// shrinkAfter quarters the bounds if err says that a round was too large or too
// slow. It reports whether the next round will be smaller.
func (s *roundSize) shrinkAfter(err error) bool {
	if s.halvings == maxHalvings || !errors.Is(err, table.ErrTooLarge) && !errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	*s = roundSize{halvings: min(s.halvings+2, maxHalvings)}
	return true
}

// grow counts a round that succeeded.
func (s *roundSize) grow() {
	if s.successes++; s.halvings > 0 && s.successes >= roundsToGrow {
		*s = roundSize{halvings: s.halvings - 1}
	}
}
