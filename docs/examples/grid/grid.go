package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"sync"

	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
)

// A grid is the target: it hands each call to a free worker and answers 202. It
// has no queue and knows nothing of fairness, since Fairlane never sends it more
// reports than the pool has slots.
type grid struct {
	secrets []string
	running sync.WaitGroup

	mu      sync.Mutex
	workers map[*worker]*receiver.Call // nil for a free worker
	peak    int                        // the most reports ever wanted at once, refused ones included
}

type worker struct {
	process *os.Process
	orders  io.Writer
}

// keepWorker runs a worker process, and replaces it if it dies, until ctx ends.
func (g *grid) keepWorker(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, "-worker")
	cmd.Stderr = os.Stderr
	orders, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	finished, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w := &worker{cmd.Process, orders}
	g.free(w)
	g.running.Go(func() {
		for lines := bufio.NewScanner(finished); lines.Scan(); {
			g.free(w)
		}
		g.mu.Lock()
		delete(g.workers, w)
		g.mu.Unlock()
		_ = cmd.Wait() // it was killed, by the story or by ctx
		if err := g.keepWorker(ctx); err != nil && ctx.Err() == nil {
			log.Print("grid: worker not replaced: ", err)
		}
	})
	return nil
}

func (g *grid) free(w *worker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.workers[w] = nil
}

func (g *grid) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, err := receiver.Verify(r, g.secrets...)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	var wanted report
	if json.Unmarshal(call.Body, &wanted) != nil || call.Callback == nil {
		http.Error(w, "want a report, in a job that has completion set", http.StatusBadRequest)
		return
	}
	if err := g.assign(call, order{wanted, *call.Callback, *heartbeat / 3}); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (g *grid) assign(call *receiver.Call, o order) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var free *worker
	wanted := 1
	for w, busyWith := range g.workers {
		if busyWith == nil {
			free = w
		} else {
			wanted++
		}
	}
	g.peak = max(g.peak, wanted)
	if free == nil {
		return errors.New("every worker is busy")
	}
	g.workers[free] = call
	return json.NewEncoder(free.orders).Encode(o)
}

// busy returns the workers that are on a tenant's reports.
func (g *grid) busy(tenant string) map[*worker]*receiver.Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	found := map[*worker]*receiver.Call{}
	for w, call := range g.workers {
		if call != nil && call.Tenant == tenant {
			found[w] = call
		}
	}
	return found
}

func (g *grid) mostAtOnce() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.peak
}
