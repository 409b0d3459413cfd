package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/term"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func healthCommand() *cobra.Command {
	return apiCommand(commandInfo{use: "health", short: "Check that fires can flow", example: "health", operations: "get-health"},
		func(c apiCall) (outcome, error) {
			err := c.Health(c.ctx)
			if client.StatusOf(err) == http.StatusServiceUnavailable {
				printFaultyPools(c)
			}
			return newOutcome("ok", err)
		}, showOutcome)
}

// printFaultyPools says which pools are at fault, and why. Only an administrator may
// list them, so for anyone else it prints nothing.
func printFaultyPools(c apiCall) {
	pools, _ := c.Pools(c.ctx, client.Page{})
	for _, pool := range pools.Items {
		if status, err := c.PoolStatus(c.ctx, pool.Name, 1); err == nil && status.Fault != nil {
			fmt.Fprintln(c.cmd.ErrOrStderr(), term.Safe(fmt.Sprintf("Pool %s: %s.", pool.Name, status.Fault.Detail)))
		}
	}
}

func whoamiCommand() *cobra.Command {
	return apiCommand(commandInfo{use: "whoami", short: "Show whose key is in use, and its roles", example: "whoami", operations: "whoami"},
		func(c apiCall) (wire.Identity, error) { return c.WhoAmI(c.ctx) }, nil)
}

func verifyCommand() *cobra.Command {
	return connectedCommand(commandInfo{
		use: "verify [TENANT]", short: "Check the invariants of a live system", example: "verify\nverify acme", operations: "verify",
	}, func(c apiCall) error {
		v, err := c.Verify(c.ctx, c.optionalArg(0, ""))
		if err != nil {
			return err
		}
		if err := printResult(c.cmd, v, showVerification); err != nil || v.OK {
			return err
		}
		if len(v.Violations) == 0 {
			return errors.New("not everything could be checked")
		}
		return fmt.Errorf("%d violations", len(v.Violations)+v.Omitted)
	})
}

func showVerification(w io.Writer, v wire.Verification) {
	fmt.Fprintf(w, "Checked %d tenants, %d triggers, %d fires and %d attempts.\n", v.Tenants, v.Triggers, v.Fires, v.Attempts)
	for _, note := range v.Notes {
		fmt.Fprintf(w, "Note: %s.\n", note)
	}
	for _, what := range v.Unchecked {
		fmt.Fprintf(w, "Could not check %s.\n", what)
	}
	if v.OK {
		fmt.Fprintln(w, "Every invariant holds.")
	}
	if len(v.Violations) > 0 {
		term.Table("INVARIANT  POOL  TENANT  DETAIL", func(v wire.Violation) []any { return []any{v.Invariant, v.Pool, v.Tenant, v.Detail} })(w, v.Violations)
	}
}

func smokeCommand() *cobra.Command {
	var timeout time.Duration
	cmd := apiCommand(commandInfo{
		use: "smoke", short: "See one real fire succeed, in a tenant made for the purpose", example: "smoke --target https://example.com/ping",
	}, func(c apiCall) (wire.Fire, error) {
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		defer cancel()
		tenant := "smoke-" + strings.ToLower(rand.Text()[:8])
		if _, err := c.PutTenant(ctx, tenant, wire.TenantSpec{Pool: c.flag("pool")}, client.Because("smoke test")); err != nil {
			return wire.Fire{}, err
		}
		f, err := smokeTest(ctx, c.Client, tenant, cmp.Or(c.flag("target"), c.URL+"/v1/health"))
		_, cleanupErr := c.DeleteTenant(context.WithoutCancel(ctx), tenant)
		return f, errors.Join(err, cleanupErr)
	}, showFire)
	cmd.Flags().String("target", "", "a URL that answers GET with 2xx (default the API's own /v1/health)")
	cmd.Flags().String("pool", "", "the pool to test (default \"default\")")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait; a new deployment's first tick takes up to a minute")
	return cmd
}

// smokeTest passes once a scheduled fire has succeeded and been counted, which takes all four functions.
func smokeTest(ctx context.Context, api *client.Client, tenant, url string) (wire.Fire, error) {
	if _, err := api.PutTrigger(ctx, tenant, "smoke", wire.TriggerSpec{
		Spec:   schedule.Spec{Every: span.Duration(2 * time.Second), Jitter: new(span.Duration)},
		Target: target.Target{HTTP: &target.HTTP{URL: url, Method: "GET"}},
	}); err != nil {
		return wire.Fire{}, err
	}
	whyNot := "no fire has succeeded"
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		fires, err := api.Fires(ctx, tenant, client.FireFilter{}, client.Page{})
		if ctx.Err() != nil {
			return wire.Fire{}, errors.New("the smoke test timed out: " + whyNot)
		} else if err != nil {
			return wire.Fire{}, err
		}
		for _, f := range fires.Items {
			switch f.State {
			case fire.Failed:
				whyNot = fmt.Sprintf("fires fail (%s, status %d)", f.Reason, f.Status)
			case fire.Succeeded:
				if counted, err := api.TenantLateness(ctx, tenant, "", client.Period{}); err == nil && len(counted.Classes) > 0 {
					return api.Fire(ctx, tenant, f.Key)
				}
				whyNot = "a fire succeeded, but the lateness function has not counted it"
			}
		}
	}
}
