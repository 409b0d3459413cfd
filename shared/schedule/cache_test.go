package schedule

import (
	"errors"
	"testing"
)

func TestTheCacheKeepsOnlySuccessesAndNoMoreThanItsSize(t *testing.T) {
	const size = 8
	failing := false
	double := cached(size, func(n int) (int, error) {
		if failing {
			return 0, errors.New("not cached")
		}
		return 2 * n, nil
	})
	for n := range 100 {
		_, _ = double(n)
	}
	failing = true
	hits := 0
	for i := range 200 { // twice each, in case a failure is kept
		if got, err := double(i / 2); err == nil && got == i/2*2 {
			hits++
		} else if err == nil {
			t.Errorf("%d gave %d", i/2, got)
		}
	}
	if hits != 2*size {
		t.Errorf("%d hits, want %d", hits, 2*size)
	}
}
