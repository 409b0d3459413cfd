package verify

import (
	"cmp"
	"errors"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// tenantCheck is the check of one tenant, in one step's snapshot.
type tenantCheck struct {
	findings
	*poolCheck
	r       table.Reader
	rules   lifecycle.Rules
	row     *store.Tenant
	counter *store.Counter
	notes   []*store.TenantDelta
	chores  map[chore]bool
	// attempts holds its slots, and what its reclaimed attempts had in theirs.
	attempts []*store.Slot
	// woken names the gates that a waiting fire is on its way back to.
	woken map[string]bool
}

type chore struct {
	kind    store.MaintenanceKind
	subject string
}

// stage is a part of a tenant's check that needs no other part's snapshot. One
// that reads history notes its progress, and may end the step between pages.
type stage struct {
	name      string
	needsMail bool
	checks    []func() error
}

func (t *tenantCheck) stages() []stage {
	return []stage{
		{"admission", false, []func() error{t.checkAdmission}},
		{"usage", true, []func() error{t.checkUsage}},
		{"slots", true, []func() error{t.checkInFlight, t.checkGates, t.checkClaims}},
		{"queues", true, []func() error{t.checkLines, t.findWoken, t.checkParked}},
		{"backlog", true, []func() error{t.checkBacklog}},
		{"count of jobs for later", false, []func() error{t.checkLaterLength}},
		{"jobs for later", false, []func() error{t.checkLaterEntries}},
		{"fires", true, []func() error{t.checkFires}},
		{"histograms", false, []func() error{t.checkHistograms}},
		{"ledgers", true, []func() error{t.checkLedgers}},
	}
}

const mailTooLong = "dispatchers have too much unread news"

func (s *step) checkTenant(row *store.Tenant) error {
	if row.Name != s.at.Tenant || !row.Created.Equal(s.at.Created) {
		s.at = cursor{Failed: s.at.Failed, Tenant: row.Name, Created: row.Created}
	}
	found := findings{s.result, row.DispatchPool, row.Name}
	if row.Deleting {
		found.note("tenant %s is being erased, and was not checked", row.Name)
		return nil
	}
	t := &tenantCheck{
		findings: found, r: found.reader(s.meter), rules: s.store.Rules, row: row,
		chores: map[chore]bool{}, woken: map[string]bool{},
	}
	if err := t.load(s); err != nil {
		return err
	}
	for stages := t.stages(); s.at.Stage < len(stages); s.at.Stage, s.at.Within = s.at.Stage+1, (progress{}) {
		if err := s.proceed(); err != nil {
			return err
		}
		if err := t.take(stages[s.at.Stage]); err != nil {
			return err
		}
	}
	s.result.Tenants++
	return nil
}

func (t *tenantCheck) take(stage stage) error {
	if stage.needsMail && t.mail == nil {
		t.unchecked(stage.name, mailTooLong)
		return nil
	}
	for _, check := range stage.checks {
		if err := check(); errors.Is(err, store.ErrTooManyRows) {
			t.unchecked(stage.name, err.Error())
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (t *tenantCheck) load(s *step) (err error) {
	if t.poolCheck, err = s.openPool(t.row.DispatchPool); err != nil {
		return err
	}
	if s.mail != nil {
		t.notes = s.mail.Notes[t.tenant]
	}
	r := t.reader(s.snapshot)
	counter, err := store.Counters.Get(r, t.pool, t.tenant)
	t.counter = cmp.Or(counter, &store.Counter{})
	return cmp.Or(err, t.loadAttempts(r), store.Each(r, store.MaintenanceItems, table.Range{Prefix: table.Key{t.pool, t.tenant}}, func(c *store.MaintenanceItem) {
		t.chores[chore{c.Kind, c.Subject}] = true
	}))
}

// own is the range of the tenant's rows in any table that it leads the key of.
func (t *tenantCheck) own() table.Range { return table.Range{Prefix: table.Key{t.tenant}} }

// resumable visits a range in pages, each of which must note its last row in the
// cursor. The step may end between two.
func resumable[R any](t *tenantCheck, rows *table.Table[R], span table.Range, visit func([]*R) error) error {
	return store.Pages(t.r, rows, span, func(page []*R) error {
		if err := visit(page); err != nil || len(page) < store.PageRows {
			return err
		}
		return t.proceed()
	})
}
