package verify

import (
	"cmp"
	"errors"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func (t *tenantCheck) checkLedgers() error {
	ledgers, err := report.NewLedgerReader(t.r, report.LedgerScope{
		Pool: t.poolRow, Lease: t.lease, Tenant: t.tenantRow, Rules: t.rules, Now: t.now, Inbox: t.inbox,
		Window: report.Window{From: t.historyStart, To: t.now},
	}, t.maxItemsHeld())
	if err != nil {
		return err
	}
	if ledgers.QueuesTruncated {
		return store.ErrTooManyRows
	}
	within := &t.position.Within
	for {
		if within.Before.IsZero() {
			if within.Trigger, err = ledgers.NextTrigger(within.Trigger); within.Trigger == "" {
				return err
			}
			t.result.Triggers++
		}
		if within.Before, err = t.checkLedger(ledgers, within.Trigger, cmp.Or(within.Before, t.now)); err != nil {
			return err
		}
		if err := t.checkpoint(); err != nil {
			return err
		}
	}
}

// checkLedger checks as much of a ledger as one call reads. It returns the end of
// the window that is left, or zero if none is.
func (t *tenantCheck) checkLedger(ledgers *report.LedgerReader, trigger string, to time.Time) (time.Time, error) {
	l, err := ledgers.Ledger(trigger, to)
	if _, damaged := errors.AsType[report.ScheduleError](err); damaged {
		t.violation(readable, "%v", err)
		return time.Time{}, nil
	}
	if err == nil && !l.Balanced {
		t.violation(ledger, "trigger %s had %d instants due from %s to %s, but %d succeeded, %d failed, %d were cancelled, %d were skipped, %d wait and %d run",
			trigger, l.Due, l.From.Format(time.RFC3339), l.To.Format(time.RFC3339), l.Succeeded, l.Failed, l.Cancelled, l.Skipped, l.Waiting, l.Running)
	}
	if l.Uncounted == nil {
		return time.Time{}, err
	}
	return l.Uncounted.To, err
}
