package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/refuse"
	"github.com/fairlane-scheduler/fairlane/shared/report"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// maxFindings bounds the violations that a result lists, and its notes.
const maxFindings = 100

type invariant string

const (
	ledger     invariant = "ledger"
	counters   invariant = "counters"
	caps       invariant = "caps"
	places     invariant = "places"
	wakes      invariant = "wakes"
	attempts   invariant = "attempts"
	histograms invariant = "histograms"
	readable   invariant = "readable"
)

// Options narrows a check.
type Options struct {
	// Tenant, if set, is the only one checked, along with its pool's own counters.
	Tenant string
}

// Check reads all history, a page at a time, and reports where an invariant does
// not hold. An error means that it could not finish.
func Check(ctx context.Context, books lifecycle.Books, options Options) (wire.Verification, error) {
	result := wire.Verification{At: books.Now(), Violations: []wire.Violation{}}
	var pools []string
	err := books.DB.View(ctx, func(r table.Reader) (err error) {
		pools, err = poolsToCheck(findings{result: &result}.reader(r), options)
		return err
	})
	for i := 0; i < len(pools) && err == nil; i++ {
		err = books.DB.View(ctx, func(r table.Reader) error {
			found := findings{result: &result, pool: pools[i]}
			p := poolCheck{findings: found, snapshot: r, r: found.reader(r), rules: books.Rules, now: books.Now()}
			return p.run(options)
		})
	}
	result.OK = err == nil && len(result.Violations) == 0
	return result, err
}

func poolsToCheck(r table.Reader, options Options) (pools []string, err error) {
	if options.Tenant == "" {
		err = store.Each(r, store.Pools, table.Range{}, func(p *store.Pool) { pools = append(pools, p.Name) })
		return pools, err
	}
	t, err := store.Tenants.Get(r, options.Tenant)
	if t == nil {
		return nil, cmp.Or(err, refuse.NotFound("tenant", options.Tenant))
	}
	return []string{t.Home}, nil
}

// findings adds to a result on behalf of a pool, or of one of its tenants.
type findings struct {
	result       *wire.Verification
	pool, tenant string
}

func (f findings) broken(name invariant, format string, args ...any) {
	v := wire.Violation{Invariant: string(name), Pool: f.pool, Tenant: f.tenant, Detail: fmt.Sprintf(format, args...)}
	switch {
	case len(f.result.Violations) == maxFindings:
		f.result.Omitted++
	case !slices.Contains(f.result.Violations, v):
		f.result.Violations = append(f.result.Violations, v)
	}
}

func (f findings) note(format string, args ...any) {
	if len(f.result.Notes) < maxFindings {
		f.result.Notes = append(f.result.Notes, fmt.Sprintf(format, args...))
	}
}

// equal checks a counter, with unread mail added, against its rows.
func (f findings) equal(what string, counted, rows int64) {
	if counted != rows {
		f.broken(counters, "%s: counted %d, but the rows come to %d", what, counted, rows)
	}
}

// reader reports the rows that cannot be decoded, and lets the check go on.
func (f findings) reader(r table.Reader) table.Reader {
	return store.Tolerant{Reader: r, Report: func(damaged *table.DecodeError) { f.broken(readable, "%v", damaged) }}
}

// poolCheck holds what all of a pool's tenants are checked against.
type poolCheck struct {
	findings
	snapshot table.Reader
	r        table.Reader
	rules    lifecycle.Rules
	now      time.Time

	mail report.Mail
	// slots, released and uncounted are by tenant.
	slots     map[string][]*store.Slot
	released  map[string][]store.Release
	uncounted map[string]map[minute]int64
	// purging is set while a chore may cancel any of the pool's waiting fires.
	purging bool
}

func (p *poolCheck) run(options Options) (err error) {
	p.result.Pools++
	if p.mail, err = report.ReadMail(p.r, options.Tenant); err != nil {
		return err
	}
	purges, err := store.Chores.Scan(p.r, table.Range{Prefix: table.Key{p.pool, ""}, Limit: 1}) // a pool has no other chores
	if err := cmp.Or(err, p.checkSlots(), p.readOutbox()); err != nil {
		return err
	}
	p.purging = len(purges) > 0
	var span table.Range
	if options.Tenant != "" {
		span.From, span.Through = table.Key{options.Tenant}, table.Key{options.Tenant}
	}
	return store.Pages(p.r, store.Tenants, span, func(tenants []*store.Tenant) error {
		for _, t := range tenants {
			switch {
			case t.Home != p.pool && options.Tenant != "":
				p.note("tenant %s changed pool just now, and was not checked", t.Name)
			case t.Home != p.pool:
			case t.Deleting:
				p.note("tenant %s is being erased, and was not checked", t.Name)
			default:
				if err := p.checkTenant(t); err != nil {
					return fmt.Errorf("verify tenant %s: %w", t.Name, err)
				}
			}
		}
		return nil
	})
}

// tenantCheck is the check of one tenant, in its pool's snapshot.
type tenantCheck struct {
	findings
	*poolCheck
	r       table.Reader
	row     *store.Tenant
	counter *store.Counter
	notes   []*store.Note
	chores  map[chore]bool
	// attempts holds its slots, and what its reclaimed attempts had in theirs.
	attempts []*store.Slot
	// woken names the gates that a waiting fire is on its way back to.
	woken map[string]bool
}

type chore struct {
	kind    store.ChoreKind
	subject string
}

func (p *poolCheck) checkTenant(row *store.Tenant) error {
	p.result.Tenants++
	found := findings{p.result, p.pool, row.Name}
	t := &tenantCheck{
		findings: found, poolCheck: p, r: found.reader(p.snapshot), row: row,
		notes: p.mail.Notes[row.Name], chores: map[chore]bool{}, woken: map[string]bool{},
	}
	for _, step := range []func() error{
		t.load, t.loadAttempts, t.checkLines, t.checkBacklog, t.checkUsage, t.checkInFlight, t.checkGates,
		t.checkFires, t.checkParked, t.checkHistograms, t.checkLedgers,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (t *tenantCheck) load() error {
	counter, err := store.Counters.Get(t.r, t.pool, t.tenant)
	t.counter = cmp.Or(counter, &store.Counter{})
	return cmp.Or(err, store.Each(t.r, store.Chores, table.Range{Prefix: table.Key{t.pool, t.tenant}}, func(c *store.Chore) {
		t.chores[chore{c.Kind, c.Subject}] = true
	}))
}

// own is the range of the tenant's rows in any table that it leads the key of.
func (t *tenantCheck) own() table.Range { return table.Range{Prefix: table.Key{t.tenant}} }
