package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/manifest"
	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/term"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// operationsKey is the annotation that lists the API operations a command covers.
const operationsKey = "operations"

// about describes a command. The words of use after the first are its arguments.
type about struct {
	use, short, example string
	// operations are IDs from the OpenAPI document, separated by spaces.
	operations string
	// audited adds --reason.
	audited bool
	// ask, if set, is a question to confirm. Each %s in it takes one argument.
	ask string
	// paged adds --limit.
	paged bool
}

// call is one run of a command that talks to the API.
type call struct {
	*client.Client
	ctx  context.Context
	cmd  *cobra.Command
	args []string
}

func (c call) flag(name string) string { return c.cmd.Flag(name).Value.String() }
func (c call) because() client.Option  { return client.Because(c.flag("reason")) }

// optional returns an argument that may have been left out.
func (c call) optional(i int, otherwise string) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return otherwise
}

// command makes a command that asks the API for one thing and prints it: as
// JSON on request, else with show, or as YAML if show is nil.
func command[T any](a *app, info about, do func(call) (T, error), show func(io.Writer, T)) *cobra.Command {
	return a.connected(info, func(c call) error {
		result, err := do(c)
		if err != nil {
			return err
		}
		return output(a, c.cmd, result, show)
	})
}

// connected makes a command that prints for itself.
func (a *app) connected(info about, do func(call) error) *cobra.Command {
	cmd := a.offline(info, func(cmd *cobra.Command, args []string) error {
		api, err := a.connect()
		if err != nil {
			return err
		}
		c := call{api, cmd.Context(), cmd, args}
		if err := placeTimes(cmd, c.storedSchedule); err != nil {
			return err
		}
		if info.ask != "" {
			question := info.ask
			for _, arg := range args {
				question = strings.Replace(question, "%s", arg, 1)
			}
			if err := confirm(cmd, question); err != nil {
				return err
			}
		}
		return do(c)
	})
	cmd.ValidArgsFunction = a.complete
	if info.audited {
		cmd.Flags().String("reason", "", "why, for the audit log")
	}
	if info.ask != "" {
		addYes(cmd)
	}
	if info.paged {
		cmd.Flags().Int("limit", 50, "the most items to list; 0 for all, which is the default with --json")
	}
	return cmd
}

func (a *app) offline(info about, run func(*cobra.Command, []string) error) *cobra.Command {
	arguments := strings.Fields(info.use)[1:]
	required := len(arguments) - strings.Count(info.use, "[")
	return &cobra.Command{
		Use: info.use, Short: info.short, Example: "  fairlane " + strings.ReplaceAll(info.example, "\n", "\n  fairlane "),
		Args: cobra.RangeArgs(required, len(arguments)), Annotations: map[string]string{operationsKey: info.operations}, RunE: run,
	}
}

func output[T any](a *app, cmd *cobra.Command, result T, show func(io.Writer, T)) error {
	w := cmd.OutOrStdout()
	if !a.json && show != nil {
		show(w, result)
		return nil
	}
	text, err := json.MarshalIndent(result, "", "  ")
	if err == nil && !a.json {
		text, err = manifest.JSONToYAML(text)
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSuffix(line, "\n"); !a.json {
			line = term.Safe(line)
		}
		fmt.Fprintln(w, line)
	}
	return err
}

// outcome is the result of an operation that has no reply of its own.
type outcome struct {
	Result string `json:"result"`
}

func said(text string, err error) (outcome, error) { return outcome{text}, err }
func showOutcome(w io.Writer, o outcome)           { fmt.Fprintln(w, o.Result) }

// listed collects a list up to --limit, and says so if it stops short.
func listed[T any](c call, list func(client.Page) (wire.List[T], error)) ([]T, error) {
	limit, err := c.cmd.Flags().GetInt("limit")
	if c.flag("json") == "true" && !c.cmd.Flag("limit").Changed {
		limit = 0
	}
	items := []T{}
	for item, err := range client.All(func(page client.Page) (wire.List[T], error) {
		if limit > 0 {
			page.Limit = min(page.Limit, limit+1)
		}
		return list(page)
	}) {
		if err != nil {
			return nil, err
		}
		if limit > 0 && len(items) == limit {
			c.cmd.PrintErrf("Showing the first %d. Use --limit 0 for all.\n", limit)
			break
		}
		items = append(items, item)
	}
	return items, err
}

// rows shows a list as a table.
func rows[T any](header string, cells func(T) []any) func(io.Writer, []T) {
	return func(w io.Writer, items []T) {
		table := term.NewTable(w, header)
		for _, item := range items {
			table.Row(cells(item)...)
		}
		table.End()
	}
}

// one shows a single item as a list's table would.
func one[T any](show func(io.Writer, []T)) func(io.Writer, T) {
	return func(w io.Writer, item T) { show(w, []T{item}) }
}

func addYes(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation") }

func confirm(cmd *cobra.Command, question string) error {
	if cmd.Flag("yes").Value.String() == "true" {
		return nil
	}
	if !term.Is(cmd.InOrStdin()) {
		return invalid.Field("--yes", "is needed where there is no terminal to ask at: %s", question)
	}
	cmd.PrintErrf("%s [y/N] ", term.Safe(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no line is no yes
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("not confirmed; nothing was changed")
}

// complete offers the names of pools, tenants and triggers.
func (a *app) complete(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	api, err := a.connect()
	arguments := strings.Fields(cmd.Use)[1:]
	if err != nil || len(args) >= len(arguments) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// Completion has no way to show an error, so a failed list offers nothing.
	switch ctx, page := cmd.Context(), (client.Page{Limit: 1000}); strings.Trim(arguments[len(args)], "[]") {
	case "POOL":
		pools, _ := api.Pools(ctx, page)
		for _, p := range pools.Items {
			names = append(names, p.Name)
		}
	case "TENANT":
		tenants, _ := api.Tenants(ctx, "", page)
		for _, t := range tenants.Items {
			names = append(names, t.Name)
		}
	case "TRIGGER":
		triggers, _ := api.Triggers(ctx, args[0], typed, page)
		for _, t := range triggers.Items {
			names = append(names, t.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
