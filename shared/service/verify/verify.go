package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/paging"
	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	// defaultRows and patience are the rows and the time after which a step ends
	// at the next place that it can go on from.
	defaultRows = 1_000_000
	patience    = 15 * time.Second
	// rowsPerHeldItem relates the bound on what a step holds, of unread news or of
	// triggers that await admission, to the bound on what it reads.
	rowsPerHeldItem = 10
	// maxSlotsHeld bounds the slots of other pools that are kept for their next tenant.
	maxSlotsHeld = 50_000
	// stepBytes is the memory of a step's pages of rows.
	stepBytes = 8 << 20
)

// errStepEnded unwinds a step whose cursor says where to go on.
var errStepEnded = errors.New("the step has ended")

// Options narrows a check.
type Options struct {
	// Tenant, if set, is the only one checked, along with its pool's own counters.
	Tenant string
	// Cursor is the Next of the step before.
	Cursor string
	// Rows, if set, replaces the number of rows after which a step ends.
	Rows int
}

// Check takes every step, and adds up their results.
func Check(ctx context.Context, storage lifecycle.Store, options Options) (wire.Verification, error) {
	result, err := Step(ctx, storage, options)
	for err == nil && result.Next != "" {
		options.Cursor = result.Next
		var next wire.Verification
		next, err = Step(ctx, storage, options)
		result.Continue(next)
	}
	return result, err
}

// Step checks as much as one request may, in one snapshot, and reports where an
// invariant does not hold. Only the last step can be OK, and only if all were.
func Step(ctx context.Context, storage lifecycle.Store, options Options) (wire.Verification, error) {
	result := wire.Verification{At: storage.Now(), Violations: []wire.Violation{}}
	at, ok := paging.Decode[cursor](options.Cursor)
	if !ok || !at.valid() {
		return result, invalid.Field("cursor", "is not the next of an earlier answer")
	}
	if err := budget.Charge(ctx, stepBytes); err != nil {
		return result, err
	}
	options.Rows = cmp.Or(options.Rows, defaultRows)
	s := &step{result: &result, store: storage, options: options, now: result.At, at: at, pools: map[string]*poolCheck{}}
	err := storage.DB.View(ctx, func(r table.Reader) error {
		s.snapshot, s.meter = r, &store.CountingReader{Reader: r}
		return s.run()
	})
	s.at.Failed = s.at.Failed || len(result.Violations)+len(result.Unchecked) > 0
	if errors.Is(err, errStepEnded) {
		result.Next = paging.Encode(s.at)
		return result, nil
	}
	result.OK = err == nil && !s.at.Failed
	return result, err
}

// step is one request's part of a check.
type step struct {
	result  *wire.Verification
	store   lifecycle.Store
	options Options
	now     time.Time
	at      cursor
	// worked is set once the cursor has moved.
	worked bool

	snapshot table.Reader
	// meter counts what the checks read. What they all share has bounds of its own.
	meter *store.CountingReader
	// mail is nil if it is too long to read.
	mail      *report.Mail
	outbox    *outbox
	pools     map[string]*poolCheck
	slotsHeld int
}

// proceed comes before each piece of work, with the cursor on it. The first
// always goes ahead, so that every step makes progress.
func (s *step) proceed() error {
	if s.worked && (s.meter.Rows >= s.options.Rows || s.store.Now().Sub(s.now) >= patience) {
		return errStepEnded
	}
	// What must be counted in one snapshot cannot be split. It may pass the bound
	// by a little, which takes in a full default quota of jobs for later.
	s.worked, s.meter.Limit = true, s.meter.Rows+s.options.Rows+s.options.Rows/5
	return nil
}

func (s *step) heldItems() int { return s.options.Rows / rowsPerHeldItem }

func (s *step) run() error {
	r := findings{result: s.result}.reader(s.snapshot)
	var pools []string
	if err := store.Each(r, store.Pools, table.Range{}, func(p *store.Pool) { pools = append(pools, p.Name) }); err != nil {
		return err
	}
	// A note to a tenant that has moved may still lie in any pool's inbox.
	var err error
	if s.mail, err = report.ReadMail(r, pools, s.options.Tenant, s.heldItems()); err != nil && !errors.Is(err, store.ErrTooManyRows) {
		return err
	}
	tenants := table.Range{From: table.Key{s.at.Tenant}, Limit: tenantsPerRead}
	if name := s.options.Tenant; name != "" {
		t, err := store.Tenants.Get(r, name)
		if t == nil {
			return cmp.Or(err, refuse.NotFound("tenant", name))
		}
		pools, tenants.From, tenants.Through = []string{t.DispatchPool}, table.Key{name}, table.Key{name}
	}
	for _, pool := range pools {
		if s.at.Tenant == "" && pool >= s.at.Pool {
			s.at.Pool = pool
			if err := s.checkPool(pool); err != nil {
				return err
			}
		}
	}
	return store.Pages(r, store.Tenants, tenants, func(tenants []*store.Tenant) error {
		for _, t := range tenants {
			if err := s.checkTenant(t); err != nil {
				return fmt.Errorf("verify tenant %s: %w", t.Name, err)
			}
		}
		return nil
	})
}

// tenantsPerRead is small, since a tenant's row holds its grants and members.
const tenantsPerRead = 100
