package verify

import (
	"cmp"
	"errors"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/service/report"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

func (t *tenantCheck) checkLedgers() error {
	accounts, err := report.OpenAccounts(t.r, report.Scope{
		Pool: t.poolRow, Lease: t.lease, Tenant: t.row, Rules: t.rules, Now: t.now, Mail: t.mail,
		Window: report.Window{From: report.Horizon(t.rules, t.now), To: t.now},
	}, t.heldItems())
	if err != nil {
		return err
	}
	if accounts.LinesCut {
		return store.ErrTooManyRows
	}
	for at := &t.at.Within; ; {
		if at.Before.IsZero() {
			if at.Trigger, err = accounts.NextTrigger(at.Trigger); at.Trigger == "" {
				return err
			}
			t.result.Triggers++
		}
		if at.Before, err = t.checkLedger(accounts, at.Trigger, cmp.Or(at.Before, t.now)); err != nil {
			return err
		}
		if err := t.proceed(); err != nil {
			return err
		}
	}
}

// checkLedger returns the end of the window that is left, or zero.
func (t *tenantCheck) checkLedger(accounts *report.Accounts, trigger string, to time.Time) (time.Time, error) {
	l, err := accounts.Ledger(trigger, to)
	if _, damaged := errors.AsType[report.ScheduleError](err); damaged {
		t.broken(readable, "%v", err)
		return time.Time{}, nil
	}
	if err == nil && !l.Balanced {
		t.broken(ledger, "trigger %s had %d instants due from %s to %s, but %d succeeded, %d failed, %d were cancelled, %d were skipped, %d wait and %d run",
			trigger, l.Due, l.From.Format(time.RFC3339), l.To.Format(time.RFC3339), l.Succeeded, l.Failed, l.Cancelled, l.Skipped, l.Waiting, l.Running)
	}
	if l.Uncounted == nil {
		return time.Time{}, err
	}
	return l.Uncounted.To, err
}
