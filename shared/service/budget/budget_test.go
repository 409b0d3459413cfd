package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const mebibyte = 1 << 20

// hog spends in steps, by request after request, until the owner is refused.
func hog(t *testing.T, b *Budget, owner string, step int) {
	var requests []context.Context
	for {
		ctx, _ := b.Open(t.Context(), owner, 1)
		if Charge(ctx, step) != nil {
			break
		}
		requests = append(requests, ctx)
	}
	for _, ctx := range requests {
		for holdOf(ctx).spent < maxHold && Charge(ctx, step) == nil {
		}
	}
}

func TestOneOwnerLeavesRoomForOthers(t *testing.T) {
	for _, step := range []int{FreeBytes + 1, maxSmallHold, 50 * mebibyte, 500 * mebibyte} {
		synctest.Test(t, func(t *testing.T) {
			b := New()
			hog(t, b, "greedy", step)
			hog(t, b, "greedy", FreeBytes+1)
			start := time.Now()
			for _, size := range []int{26 * mebibyte, maxSmallHold} {
				ctx, _ := b.Open(t.Context(), "quiet", 1)
				if err := Charge(ctx, size); err != nil || time.Since(start) > 0 {
					t.Errorf("beside steps of %d, %d bytes got %v after %s", step, size, err, time.Since(start))
				}
			}
		})
	}
}

func TestNoCrowdRefusesAFreeRequestNorLargeRequestsASmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New()
		spend := func(size int) error {
			ctx, hold := b.Open(t.Context(), "quiet", 1)
			defer hold.Close()
			return Charge(ctx, size)
		}
		for i := range 20 {
			hog(t, b, fmt.Sprint(i), maxSmallHold+1)
		}
		if large, small := spend(2*maxSmallHold), spend(maxSmallHold); !errors.Is(large, ErrSpent) || small != nil {
			t.Errorf("beside large requests, a large one got %v and a small one %v", large, small)
		}
		for i := range 20 {
			hog(t, b, fmt.Sprint("small", i), FreeBytes+1)
		}
		if small, free := spend(maxSmallHold), spend(FreeBytes); !errors.Is(small, ErrSpent) || free != nil {
			t.Errorf("beside small requests too, a small one got %v and a free one %v", small, free)
		}
	})
}

func TestARequestWaitsBrieflyForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := New(), time.Now()
		first, hold := b.Open(t.Context(), "acme", 1)
		second, _ := b.Open(t.Context(), "acme", 1)
		if err := Charge(first, maxHold); err != nil {
			t.Fatal(err)
		}
		if err := Charge(second, maxHold); !errors.Is(err, ErrSpent) || time.Since(start) != maxWait {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		time.AfterFunc(maxWait/2, hold.Close)
		if err := Charge(second, maxHold); err != nil || time.Since(start) != maxWait*3/2 {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestOfRequestsThatNeedEachOthersMemoryOneGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, through := New(), make(chan struct{}, 20)
		var running sync.WaitGroup
		for i := range cap(through) {
			running.Go(func() {
				ctx, hold := b.Open(t.Context(), fmt.Sprint(i%2), 1)
				defer hold.Close()
				err := Charge(ctx, 64*mebibyte)
				if time.Sleep(time.Millisecond); err == nil && Charge(ctx, 90*mebibyte) == nil {
					through <- struct{}{}
				}
			})
		}
		if running.Wait(); len(through) == 0 {
			t.Error("all were refused")
		}
	})
}

func TestNoMoreIsGrantedThanThereIsAndAllComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New()
		var running sync.WaitGroup
		var mu sync.Mutex
		var used, peak int
		use := func(bytes int) {
			mu.Lock()
			defer mu.Unlock()
			used += bytes
			peak = max(peak, used)
		}
		for seed := range uint64(80) {
			running.Go(func() {
				dice := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					ctx, hold := b.Open(t.Context(), fmt.Sprint(dice.IntN(8)), 2)
					for range 3 {
						if size := FreeBytes << dice.IntN(7); Charge(ctx, size) == nil {
							use(2 * size)
						}
						time.Sleep(time.Duration(dice.IntN(300)) * time.Millisecond)
					}
					use(-hold.spent)
					hold.Close()
				}
			})
		}
		running.Wait()
		if peak > smallPool+largePool || peak < largePool/2 {
			t.Errorf("%d MiB were in use at once", peak/mebibyte)
		}
		if b.small.free != smallPool || b.large.free != largePool || len(b.small.held)+len(b.large.held)+len(b.growing)+len(b.starting) > 0 {
			t.Errorf("at the end the budget is %+v", b)
		}
	})
}

func TestTheHeapLimitMakesRoomForData(t *testing.T) {
	if full, large := heapLimit(smallPool+largePool), heapLimit(2000*mebibyte); full != usualHeapLimit || large < 3500*mebibyte {
		t.Errorf("the limit is %d MiB with the budget spent, and %d MiB with 2,000 MiB of data", full/mebibyte, large/mebibyte)
	}
}
