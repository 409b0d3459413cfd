package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/manifest"
	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (a *app) job() *cobra.Command {
	definition := document{}
	submit := command(a, about{
		use: "submit TENANT", short: "Submit one job, or the jobs of a file, all or none", operations: "submit-jobs", audited: true,
		example: "job submit acme --id report-17 --url https://example.com/report --at 'in 1h'\njob submit acme -f jobs.yaml",
	}, func(c call) (wire.Submission, error) {
		request, err := jobsRequest(c, definition)
		if err != nil {
			return wire.Submission{}, err
		}
		if reason := c.flag("reason"); reason != "" {
			request.Reason = reason
		}
		return c.SubmitJobs(c.ctx, c.args[0], request, c.once())
	}, func(w io.Writer, s wire.Submission) {
		rows("ID  KEY  BATCH  STATE  REASON  REPEATED", func(j wire.JobReceipt) []any {
			return []any{j.ID, j.Key, j.Batch, j.State, j.Reason, j.Repeated}
		})(w, s.Jobs)
	})
	submit.Flags().StringP("file", "f", "", `YAML or JSON with "jobs" and perhaps "defaults"; - for standard input`)
	fields := slices.Concat(workFields, []field{
		{"id", "id", "your `name` for the job, which makes a repeat harmless", text},
		{"at", "at", "the `time` to run it (default now)", moment},
	})
	definition.bindHeaders(definition.bind(submit, fields...))
	addZoneFlag(submit)
	for _, f := range append(fields, field{flag: "set"}, field{flag: "header"}, field{flag: zoneFlag}) {
		submit.MarkFlagsMutuallyExclusive("file", f.flag)
	}
	return group("job", "Submit and inspect work that has no trigger", idempotent(submit),
		command(a, about{use: "get TENANT ID", short: "Show a job and its fire", example: "job get acme report-17", operations: "get-job"},
			func(c call) (wire.Job, error) { return c.Job(c.ctx, c.args[0], c.args[1]) }, nil))
}

func jobsRequest(c call, definition document) (wire.JobsRequest, error) {
	path := c.flag("file")
	if path == "" {
		job, err := decode[wire.JobSpec](definition)
		return wire.JobsRequest{Jobs: []wire.JobSpec{job}}, err
	}
	f, err := open(c.cmd, path)
	if err != nil {
		return wire.JobsRequest{}, err
	}
	defer f.Close()
	return manifest.ReadOne[wire.JobsRequest](path, f)
}

func (a *app) worker() *cobra.Command {
	var result wire.WorkerResult
	complete := command(a, about{
		use: "complete TOKEN", short: "Report how an attempt went", example: `worker complete "$TOKEN" --status failed --message 'out of memory'`,
		operations: "complete",
	}, func(c call) (wire.Acknowledgement, error) {
		c.Key = c.args[0]
		return c.Complete(c.ctx, result)
	}, nil)
	complete.Flags().StringVar((*string)(&result.Status), "status", string(fire.Succeeded), "succeeded or failed")
	complete.Flags().StringVar(&result.Message, "message", "", "kept with the attempt")
	result.Retry = complete.Flags().Bool("retry", true, "whether a failure may be tried again")
	return group("worker", "Report from a script on work that completes later", complete,
		command(a, about{use: "heartbeat TOKEN", short: "Keep an attempt alive", example: `worker heartbeat "$TOKEN"`, operations: "heartbeat"},
			func(c call) (wire.Pulse, error) {
				c.Key = c.args[0]
				return c.Heartbeat(c.ctx)
			}, nil))
}

// authorised asks the API for a dry run and then, once its count is confirmed, for the work.
func authorised(a *app, info about, period *client.Period, start func(c call, dryRun bool) (wire.Batch, error)) *cobra.Command {
	info.audited = true
	cmd := command(a, info, func(c call) (wire.Batch, error) {
		if dryRun := c.flag("dry-run") == "true"; dryRun || c.flag("yes") != "true" {
			plan, err := start(c, true)
			if err != nil || dryRun || plan.Count == 0 {
				return plan, err
			}
			if err := confirm(c.cmd, fmt.Sprintf("Run %d fires?", plan.Count)); err != nil {
				return plan, err
			}
		}
		return start(c, false)
	}, one(showBatches))
	cmd.Flags().Bool("dry-run", false, "only count the fires")
	addYes(cmd)
	return idempotent(periodFlags(cmd, period))
}

func (a *app) backfill() *cobra.Command {
	var period client.Period
	return requiring(authorised(a, about{
		use: "backfill TENANT TRIGGER", short: "Run a trigger's instants in a past window", operations: "start-backfill",
		example: "backfill acme nightly --from 2026-12-01 --to 2027-01-01 --reason 'new report format'",
	}, &period, func(c call, dryRun bool) (wire.Batch, error) {
		request := wire.BackfillRequest{From: period.From, To: period.To, Reason: c.flag("reason"), DryRun: dryRun}
		return c.Backfill(c.ctx, c.args[0], c.args[1], request, c.once())
	}), "from", "to", "reason")
}

func (a *app) redrive() *cobra.Command {
	var period client.Period
	var status int
	cmd := authorised(a, about{
		use: "redrive TENANT [TRIGGER]", short: "Run failed fires again", operations: "start-redrive",
		example: "redrive acme --from '6h ago' --status 503 --dry-run",
	}, &period, func(c call, dryRun bool) (wire.Batch, error) {
		return c.Redrive(c.ctx, c.args[0], wire.RedriveRequest{
			Trigger: c.optional(1, ""), From: period.From, To: period.To, Status: status, DryRun: dryRun, Why: wire.Why{Reason: c.flag("reason")},
		}, c.once())
	})
	cmd.Flags().IntVar(&status, "status", 0, "only fires whose last attempt got this HTTP status")
	return nonzero(cmd, "status")
}

func (a *app) batch() *cobra.Command {
	list := command(a, about{use: "list TENANT", short: "List batches, newest first", example: "batch list acme --kind backfill", operations: "list-batches", paged: true},
		func(c call) ([]wire.Batch, error) {
			return listed(c, func(p client.Page) (wire.List[wire.Batch], error) {
				return c.Batches(c.ctx, c.args[0], c.flag("kind"), p)
			})
		}, showBatches)
	list.Flags().String("kind", "", "backfill, redrive or jobs")
	cmd := group("batch", "Follow and cancel backfills, redrives and submitted jobs", list,
		command(a, about{use: "get TENANT ID", short: "Show a batch's progress", example: "batch get acme ID", operations: "get-batch"},
			func(c call) (wire.Batch, error) { return c.Batch(c.ctx, c.args[0], c.args[1]) }, one(showBatches)),
		command(a, about{
			use: "cancel TENANT ID", short: "Cancel what is left of a batch", example: "batch cancel acme ID",
			operations: "cancel-batch", audited: true, ask: "Cancel what is left of %s's batch %s?",
		}, func(c call) (wire.Batch, error) { return c.CancelBatch(c.ctx, c.args[0], c.args[1], c.because()) }, one(showBatches)))
	cmd.Aliases = []string{"batches"}
	return cmd
}

func (a *app) backlog() *cobra.Command {
	return group("backlog", "See and discard missed instants that await catch-up",
		command(a, about{use: "list TENANT [TRIGGER]", short: "List the missed ranges, oldest first", example: "backlog list acme", operations: "list-backlog", paged: true},
			func(c call) ([]wire.BacklogRange, error) {
				return listed(c, func(p client.Page) (wire.List[wire.BacklogRange], error) {
					return c.Backlog(c.ctx, c.args[0], c.optional(1, ""), p)
				})
			}, rows("TRIGGER  FIRST  LAST  INSTANTS", func(r wire.BacklogRange) []any { return []any{r.Trigger, r.First, r.Last, r.Count} })),
		command(a, about{
			use: "discard TENANT [TRIGGER]", short: "Give up catching up", example: "backlog discard acme sync --reason 'superseded by a full sync'",
			operations: "discard-backlog discard-trigger-backlog", audited: true, ask: "Discard this catch-up work of %s? It will never run.",
		}, func(c call) (outcome, error) {
			if len(c.args) == 1 {
				return said("Discarded", c.DiscardBacklog(c.ctx, c.args[0], c.because()))
			}
			return said("Discarded", c.DiscardTriggerBacklog(c.ctx, c.args[0], c.args[1], c.because()))
		}, showOutcome))
}
