package maintenance

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	checkTimeout = 3 * time.Second
	// While a worker is overdue the API is checked checksPerTimeout times in its
	// heartbeat timeout, and at least every longestCheckPeriod.
	checksPerTimeout   = 10
	longestCheckPeriod = 10 * time.Second
	// longestAPIGap keeps a check that can never succeed from holding slots for good.
	longestAPIGap = fire.MaxDeadline
)

// CheckAPI has the API commit, as a worker's heartbeat does. An error means that
// a worker could not have been heard either.
type CheckAPI func(ctx context.Context, pool, token string) error

// CheckAPIAt calls the API at a URL.
func CheckAPIAt(url string, client *http.Client) CheckAPI {
	return func(ctx context.Context, pool, token string) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+lifecycle.CheckPath+pool, nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		switch status := response.StatusCode; {
		case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
			return fmt.Errorf("the API answered %s", response.Status)
		case status != http.StatusNoContent: // workers may be let in where dispatch is not
			slog.ErrorContext(ctx, "the API refuses dispatch, so its outages count against workers", "pool", pool, "status", status)
		}
		return nil
	}
}

// apiWatch tells a silent worker from an API that cannot hear it. While workers
// keep to their heartbeats it makes no calls.
type apiWatch struct {
	store lifecycle.Store
	pool  string
	check CheckAPI

	checked time.Time
	failing bool
}

// due reports whether one of the attempts makes it time for a check.
func (w *apiWatch) due(attempts []*store.Slot, now time.Time) bool {
	if w.check == nil {
		return false
	}
	for _, a := range attempts {
		overdue := a.Detached && a.Until.Sub(now) < a.Heartbeat/2
		if overdue && (a.Expired(now) || now.Sub(w.checked) >= min(a.Heartbeat/checksPerTimeout, longestCheckPeriod)) {
			return true
		}
	}
	return w.failing
}

// lastGap checks the API, and returns its last gap. Until is zero while that lasts.
func (w *apiWatch) lastGap(ctx context.Context, now time.Time) (gap lifecycle.Outage, err error) {
	var row *store.APICheck
	if err := w.store.DB.View(ctx, func(r table.Reader) (err error) {
		row, err = store.APIChecks.Get(store.SkipDamaged(r), w.pool)
		return err
	}); err != nil {
		return gap, err
	}
	if row == nil {
		row = &store.APICheck{Pool: w.pool, Token: rand.Text()}
		if err := w.save(ctx, row); err != nil {
			return gap, err
		}
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	failure := w.check(checking, w.pool, row.Token)
	w.checked, w.failing = now, failure != nil
	switch failed := !row.GapFrom.IsZero() && row.GapUntil.IsZero(); {
	case w.failing && !failed:
		slog.WarnContext(ctx, "the API cannot take heartbeats, so no worker times out until it can", "pool", w.pool, "error", failure)
		row.GapFrom, row.GapUntil = now, time.Time{}
		err = w.save(ctx, row)
	case !w.failing && failed:
		row.GapUntil = w.store.Now()
		err = w.save(ctx, row)
	}
	if limit := row.GapFrom.Add(longestAPIGap); now.After(limit) {
		return lifecycle.Outage{From: row.GapFrom, Until: cmp.Or(row.GapUntil, limit)}, err
	}
	return lifecycle.Outage{From: row.GapFrom, Until: row.GapUntil}, err
}

func (w *apiWatch) save(ctx context.Context, row *store.APICheck) error {
	return w.store.DB.Update(ctx, func(tx table.Writer) error {
		store.APIChecks.Put(tx, row)
		return nil
	})
}
