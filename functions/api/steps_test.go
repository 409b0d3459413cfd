package api_test

import (
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions/api"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func TestTheClientCompletesALedgerThatTakesSteps(t *testing.T) {
	s := newTestAPI(t)
	s.do("PUT", nightly, `{"every":"1s","jitter":"0s",`+aTarget+`}`).want(201)
	const instants = 21_000
	for range instants / 1000 {
		check(t, s.db.Update(t.Context(), func(w table.Writer) error {
			for range 1000 {
				s.now = s.now.Add(time.Second)
				store.SkippedRanges.Put(w, &store.SkippedRange{Tenant: "acme", Trigger: "nightly", First: s.now, Last: s.now, Count: 1, Reason: fire.CatchUpPolicy})
			}
			return nil
		}))
	}
	s.now = s.now.Add(time.Millisecond)
	c := client.ForHandler(s.handler, adminKey)
	part, err := c.LedgerPart(t.Context(), "acme", "nightly", client.Period{})
	if check(t, err); part.Uncounted == nil || part.Due >= instants || !part.Balanced {
		t.Errorf("one request: %+v", part)
	}
	whole, err := c.Ledger(t.Context(), "acme", "nightly", client.Period{})
	if check(t, err); whole.Uncounted != nil || whole.Due != instants || whole.Reasons[fire.CatchUpPolicy] != instants || !whole.Balanced {
		t.Errorf("all requests: %+v", whole)
	}
	list, err := c.Ledgers(t.Context(), "acme", client.Period{}, client.Page{})
	if check(t, err); list.Items[0].Skipped != instants {
		t.Errorf("in a list: %+v", list)
	}
}

func TestTheClientCompletesAVerifyThatTakesSteps(t *testing.T) {
	var elapsed time.Duration
	s := newTestAPI(t, func(c *api.Config) {
		now := c.Service.Store.Clock
		c.Service.Store.Clock = func() time.Time { elapsed += 4 * time.Second; return now().Add(elapsed) }
	})
	s.do("PUT", "/v1/tenants/bolt", "").want(201)
	s.do("GET", "/v1/verify", "").want(200, `"ok":false`, `"next":`)
	v, err := client.ForHandler(s.handler, adminKey).Verify(t.Context(), "")
	if check(t, err); !v.OK || v.Tenants != 2 || v.Next != "" {
		t.Errorf("got %+v", v)
	}
}
