package spannerdb

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"sync"
)

// Together implements table.Reader. A panic in one of the functions is raised again in the caller.
func (r *reader) Together(reads ...func() error) error {
	if r.running == nil {
		r.running = new(sync.Mutex)
		defer func() { r.running = nil }()
	} else { // the caller is itself a function of Together
		r.running.Unlock()
		defer r.running.Lock()
	}
	errs, panics := make([]error, len(reads)), make(chan string, len(reads))
	var all sync.WaitGroup
	for i, read := range reads {
		all.Go(func() {
			r.running.Lock()
			defer r.running.Unlock()
			defer func() {
				if p := recover(); p != nil {
					panics <- fmt.Sprintf("%v\n%s", p, debug.Stack())
				}
			}()
			errs[i] = read()
		})
	}
	if all.Wait(); len(panics) > 0 {
		panic(<-panics)
	}
	return cmp.Or(errs...)
}

// letOthersRun is called before a read waits for Spanner, and its result after. The first read of a
// View chooses the timestamp of the others, so they wait for it.
func (r *reader) letOthersRun() (resume func()) {
	if r.running == nil || r.tx == nil && r.time.IsZero() {
		return func() {}
	}
	r.running.Unlock()
	return r.running.Lock
}
