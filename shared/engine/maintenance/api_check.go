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
	// heartbeat timeout, and at least every maxCheckPeriod.
	checksPerTimeout = 10
	maxCheckPeriod   = 10 * time.Second
	// maxAPIOutage keeps a check that can never succeed from holding slots for good.
	maxAPIOutage = fire.MaxDeadline
)

// CheckAPI has the API commit, as a worker's heartbeat does. An error means that
// a worker's heartbeat would have failed too.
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

// apiCheckDue reports whether it is time to check the API, to tell a dead worker from an outage.
// There are no checks until a worker is overdue, which is when half of its heartbeat timeout has passed.
func (s *Sweeper) apiCheckDue(attempts []*store.Slot, now time.Time) bool {
	if s.CheckAPI == nil {
		return false
	}
	for _, a := range attempts {
		overdue := a.Detached && a.Until.Sub(now) < a.Heartbeat/2
		if overdue && (a.Expired(now) || now.Sub(s.apiChecked) >= min(a.Heartbeat/checksPerTimeout, maxCheckPeriod)) {
			return true
		}
	}
	return s.apiFailing
}

// lastAPIOutage checks the API, and returns its last outage. Until is zero while that lasts.
func (s *Sweeper) lastAPIOutage(ctx context.Context, now time.Time) (outage lifecycle.Outage, err error) {
	var row *store.APICheck
	if err := s.Store.DB.View(ctx, func(r table.Reader) (err error) {
		row, err = store.APIChecks.Get(store.SkipDamaged(r), s.Pool)
		return err
	}); err != nil {
		return outage, err
	}
	if row == nil {
		row = &store.APICheck{Pool: s.Pool, Token: rand.Text()}
		if err := s.saveAPICheck(ctx, row); err != nil {
			return outage, err
		}
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	failure := s.CheckAPI(checking, s.Pool, row.Token)
	s.apiChecked, s.apiFailing = now, failure != nil
	switch wasFailing := !row.OutageFrom.IsZero() && row.OutageUntil.IsZero(); {
	case s.apiFailing && !wasFailing:
		slog.WarnContext(ctx, "the API cannot take heartbeats, so no worker times out until it can", "pool", s.Pool, "error", failure)
		row.OutageFrom, row.OutageUntil = now, time.Time{}
		err = s.saveAPICheck(ctx, row)
	case !s.apiFailing && wasFailing:
		row.OutageUntil = s.Store.Now()
		err = s.saveAPICheck(ctx, row)
	}
	if limit := row.OutageFrom.Add(maxAPIOutage); now.After(limit) {
		return lifecycle.Outage{From: row.OutageFrom, Until: cmp.Or(row.OutageUntil, limit)}, err
	}
	return lifecycle.Outage{From: row.OutageFrom, Until: row.OutageUntil}, err
}

func (s *Sweeper) saveAPICheck(ctx context.Context, row *store.APICheck) error {
	return s.Store.DB.Update(ctx, func(w table.Writer) error {
		store.APIChecks.Put(w, row)
		return nil
	})
}
