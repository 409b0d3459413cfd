package cli

import (
	"bytes"
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/term"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// topTenants is how many tenants a pool's status lists.
const topTenants = 15

func topCommand() *cobra.Command {
	return connectedCommand(commandInfo{use: "top [POOL]", short: "Watch a pool's shares and lanes", example: "top"}, func(c apiCall) error {
		pool := c.optionalArg(0, wire.DefaultPool)
		if !isOn(c.cmd, "json") && term.IsTerminal(c.cmd.OutOrStdout()) {
			return watchPool(c.ctx, c.Client, pool, c.cmd.OutOrStdout(), "")
		}
		status, err := c.PoolStatus(c.ctx, pool, topTenants)
		if err != nil {
			return err
		}
		return printResult(c.cmd, status, showPoolStatus)
	})
}

// watchPool shows a pool until ctx ends. On a terminal it redraws the screen, under
// the heading. Otherwise it prints a table every few seconds.
func watchPool(ctx context.Context, api *client.Client, pool string, w io.Writer, heading string) error {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	live, period := term.IsTerminal(w), 3*time.Second
	if live {
		period = 500 * time.Millisecond
	}
	for {
		status, err := api.PoolStatus(ctx, pool, topTenants)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		var table bytes.Buffer
		showPoolStatus(&table, status)
		screen := table.String() + "\n"
		if live {
			screen = home + strings.ReplaceAll(heading+table.String(), "\n", clearLine+"\n") + clearBelow
		}
		if _, err := io.WriteString(w, screen); err != nil {
			return err
		}
		if span.Sleep(ctx, period) != nil {
			return nil
		}
	}
}
