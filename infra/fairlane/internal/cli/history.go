package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/term"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (a *app) fire() *cobra.Command {
	var filter client.FireFilter
	list := command(a, about{
		use: "list TENANT", short: "List fires, newest instant first", operations: "list-fires", paged: true,
		example: "fire list acme --state failed --from '1d ago'",
	}, func(c call) ([]wire.Fire, error) {
		return listed(c, func(p client.Page) (wire.List[wire.Fire], error) { return c.Fires(c.ctx, c.args[0], filter, p) })
	}, showFires)
	list.Flags().StringVar(&filter.Trigger, "trigger", "", "only this trigger's")
	list.Flags().StringVar((*string)(&filter.Class), "class", "", "on-time, catch-up, backfill or manual")
	list.Flags().StringVar((*string)(&filter.State), "state", "", "waiting, running, succeeded, failed, skipped or cancelled")
	list.Flags().StringVar((*string)(&filter.Reason), "reason", "", `one of "fairlane reasons"`)
	list.Flags().StringVar(&filter.Batch, "batch", "", "only this batch's")
	return group("fire", "List, inspect and cancel fires", periodFlags(list, &filter.Period),
		command(a, about{use: "get KEY", short: "Show a fire and its attempts", example: "fire get acme~nightly~20270201T023000Z", operations: "get-fire"},
			byKey(func(c call, tenant string) (wire.Fire, error) { return c.Fire(c.ctx, tenant, c.args[0]) }), showFire),
		command(a, about{
			use: "cancel KEY", short: "Cancel a waiting fire, or ask a running one to stop", example: "fire cancel acme~nightly~20270201T023000Z",
			operations: "cancel-fire", audited: true, ask: "Cancel the fire %s?",
		}, byKey(func(c call, tenant string) (wire.Fire, error) {
			return c.CancelFire(c.ctx, tenant, c.args[0], c.because())
		}), one(showFires)),
	)
}

// byKey takes the tenant from the fire's key.
func byKey(do func(c call, tenant string) (wire.Fire, error)) func(call) (wire.Fire, error) {
	return func(c call) (wire.Fire, error) {
		id, err := fire.ParseKey(c.args[0])
		if err != nil {
			return wire.Fire{}, err
		}
		return do(c, id.Tenant)
	}
}

func (a *app) explain() *cobra.Command {
	var at time.Time
	cmd := command(a, about{
		use: "explain TENANT TRIGGER", short: "Say what happened to a trigger at a time, and why", operations: "explain",
		example: "explain acme nightly --at '2027-02-01 02:30'",
	}, func(c call) (wire.Explanation, error) { return c.Explain(c.ctx, c.args[0], c.args[1], at) },
		func(w io.Writer, e wire.Explanation) {
			fmt.Fprintln(w, term.Safe(e.Summary))
			if e.Fire != nil {
				fmt.Fprintln(w)
				showFire(w, *e.Fire)
			}
			if len(e.Others) > 0 {
				fmt.Fprintln(w, "\nOther fires of that instant:")
				showFires(w, e.Others)
			}
		})
	timeFlag(cmd, &at, "at", "the `time` to explain (default the last instant)")
	return cmd
}

func (a *app) ledger() *cobra.Command {
	var period client.Period
	return periodFlags(command(a, about{
		use: "ledger TENANT [TRIGGER]", short: "Account for every instant that was due", example: "ledger acme nightly --from '7d ago'",
		operations: "get-ledger list-ledgers", paged: true,
	}, func(c call) ([]wire.Ledger, error) {
		ledgers, err := ledgerParts(c, period)
		for i := 0; i < len(ledgers) && err == nil; i++ {
			if l := ledgers[i]; l.Uncounted != nil {
				c.cmd.PrintErrf("Counting %s in steps of %s. A later --from is quicker.\n", l.Trigger, span.Duration(l.To.Sub(l.From)).Rounded())
				ledgers[i], err = c.CompleteLedger(c.ctx, c.args[0], l)
			}
		}
		return ledgers, err
	}, rows("TRIGGER  DUE  SUCCEEDED  FAILED  CANCELLED  SKIPPED  WAITING  RUNNING  BALANCED", func(l wire.Ledger) []any {
		return []any{l.Trigger, l.Due, l.Succeeded, l.Failed, l.Cancelled, l.Skipped, l.Waiting, l.Running, l.Balanced}
	})), &period)
}

func ledgerParts(c call, period client.Period) ([]wire.Ledger, error) {
	if len(c.args) == 1 {
		return listed(c, func(p client.Page) (wire.List[wire.Ledger], error) { return c.LedgerParts(c.ctx, c.args[0], period, p) })
	}
	ledger, err := c.LedgerPart(c.ctx, c.args[0], c.args[1], period)
	return []wire.Ledger{ledger}, err
}

func (a *app) shares() *cobra.Command {
	var period client.Period
	var top int
	cmd := command(a, about{
		use: "shares [POOL]", short: "Set each tenant's weight beside its demand, use and waiting", example: "shares --from '7d ago'",
		operations: "get-pool-shares",
	}, func(c call) (wire.ShareReport, error) {
		return c.Shares(c.ctx, c.optional(0, store.DefaultPool), period, top)
	}, showShares)
	cmd.Flags().IntVar(&top, "top", 50, "the most tenants to list")
	return periodFlags(nonzero(cmd, "top"), &period)
}

func (a *app) reasons() *cobra.Command {
	return command(a, about{use: "reasons", short: "List why a fire may wait or not succeed", example: "reasons", operations: "list-reasons"},
		func(c call) ([]wire.ReasonMeaning, error) {
			list, err := c.Reasons(c.ctx)
			return list.Items, err
		}, rows("REASON  MEANING", func(r wire.ReasonMeaning) []any { return []any{r.Reason, r.Meaning} }))
}
