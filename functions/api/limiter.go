package api

import (
	"math"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// maxBuckets bounds the limiter's memory. A caller that is forgotten has
	// been quiet for longest, and starts again with a full bucket.
	maxBuckets   = 10_000
	burstSeconds = 5
)

// limiter keeps a token bucket for each caller.
type limiter struct {
	perSecond float64
	buckets   *lru.Cache[string, *rate.Limiter]
}

func newLimiter(perSecond float64) *limiter {
	buckets, _ := lru.New[string, *rate.Limiter](maxBuckets) // fails only for a size below 1
	return &limiter{perSecond, buckets}
}

func (l *limiter) spend(caller string, now time.Time) error {
	bucket, ok := l.buckets.Get(caller)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), int(math.Ceil(l.perSecond*burstSeconds)))
		if first, raced, _ := l.buckets.PeekOrAdd(caller, bucket); raced {
			bucket = first
		}
	}
	if !bucket.AllowN(now, 1) {
		return refuse.As(refuse.Busy, "the caller is past its limit of %g requests a second", l.perSecond)
	}
	return nil
}
