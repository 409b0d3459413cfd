// Package migrate brings stored data of an older format to store.FormatVersion.
// No other code reads an old format.
//
// A migration waits until no dispatcher runs and no call is open, and then takes
// every pool's lease. Each commit converts one page and stores the progress, so
// it may be killed at any point, and two at once share the work. The last commit
// gives the leases back and raises the version.
//
// To add a step, write it in a file of its own, list it in steps.go, and test it
// on the old data of package migratetest.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// DefaultPatience outlasts the longest call.
	DefaultPatience = 35 * time.Minute
	// DefaultQuiet outlasts a request that an instance of the old API had
	// begun, and the time for which a function trusts the format that it read.
	DefaultQuiet = 70 * time.Second

	pollPeriod = time.Second
	// storeTimeout bounds a transaction, so that a store which cannot be reached is an error.
	storeTimeout = time.Minute
)

// Options configure a migration.
type Options struct {
	Store  lifecycle.Store
	Sealer *seal.Sealer
	// Patience is how long to wait for dispatchers, calls and other writers to end.
	Patience time.Duration
	// Quiet is how long nothing else must have written before rows are converted.
	Quiet time.Duration
	// Alone says that no other process can reach the store, so that the leases
	// and calls which it records are those of a dead one.
	Alone bool
	// Report, if set, is told of each step and each reason to wait.
	Report func(string)
}

// obstacle is a reason to wait.
type obstacle string

func (o obstacle) Error() string { return string(o) }

// run is one process's part in a migration.
type run struct {
	Options
	conversions map[int][]step
	// sizes holds the page sizes that had to be made smaller, by step.
	sizes    map[string]table.StepSize
	reported string
}

// Run migrates the data, and returns the format version that it had. It changes
// nothing in data that is new or has this program's format, and refuses a newer one.
func Run(ctx context.Context, o Options) (from int, err error) {
	return runWith(ctx, o, conversions)
}

func runWith(ctx context.Context, o Options, conversions map[int][]step) (from int, err error) {
	r := &run{Options: o, conversions: conversions, sizes: map[string]table.StepSize{}}
	if from, err = r.check(ctx); err != nil || from == store.FormatVersion {
		return from, err
	}
	giveUp := r.Store.Now().Add(r.Patience)
	for {
		result, err := r.commit(ctx)
		if blocked, ok := errors.AsType[obstacle](err); ok {
			result.obstacle, err = blocked, nil
		}
		switch size, shrunk := r.sizes[result.step].ShrinkAfter(err); {
		case shrunk && result.rows > 1:
			r.sizes[result.step] = size
		case err != nil && result.step != "":
			return from, fmt.Errorf("%s: %w", result.step, err)
		case err != nil:
			return from, err
		case result.obstacle != "":
			if err := r.await(ctx, result.obstacle, giveUp); err != nil {
				return from, err
			}
		default:
			if r.report(result.step); result.done {
				return from, nil
			}
		}
	}
}

// check returns the data's version, unless this program cannot migrate it.
func (r *run) check(ctx context.Context) (version int, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	version = store.FormatVersion
	err = r.Store.DB.View(ctx, func(rd table.Reader) error {
		format, err := store.ReadFormat(rd)
		if err != nil || format == nil {
			return err
		}
		if version = format.Version; format.Newer() || version == store.FormatVersion {
			return format.Check()
		}
		return checkSealKey(rd, r.Sealer)
	})
	return version, err
}

func (r *run) await(ctx context.Context, blocked obstacle, giveUp time.Time) error {
	if blocked != errSettling && !r.Store.Now().Before(giveUp) {
		return fmt.Errorf("gave up after waiting %v: %w", r.Patience, blocked)
	}
	r.report("waiting: " + string(blocked))
	if err := span.Sleep(ctx, pollPeriod); err != nil {
		return fmt.Errorf("%w while waiting: %w", err, blocked)
	}
	return nil
}

func (r *run) report(news string) {
	if r.Report != nil && news != "" && news != r.reported {
		r.reported = news
		r.Report(news)
	}
}

// outcome is what one commit did, or tried to do.
type outcome struct {
	step     string
	rows     int
	obstacle obstacle
	done     bool
}

// commit takes the migration one commit further than the store says that it is.
func (r *run) commit(ctx context.Context) (result outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err = r.Store.DB.Update(ctx, func(w table.Writer) error {
		result = outcome{}
		format, err := store.ReadFormat(w)
		if err != nil {
			return err
		}
		if format == nil || format.Newer() || format.Version == store.FormatVersion {
			result.done = true
			return format.Check()
		}
		tx := &transaction{Writer: w, now: r.Store.Now(), store: r.Store, sealer: r.Sealer, migration: format.Migration}
		if format.Migration == nil || format.Migration.To != store.FormatVersion {
			format.Migration = &store.Migration{To: store.FormatVersion, QuietSince: tx.now}
			err = r.takeLeases(tx)
		} else if err = r.advance(tx, format, &result); errors.Is(err, errOtherWriter) {
			// Rows of the old format may now lie behind the progress.
			format.Migration = &store.Migration{To: store.FormatVersion, QuietSince: tx.now}
			result.obstacle, err = errOtherWriter, holdNewPools(tx)
		}
		store.Formats.Put(w, format)
		return err
	})
	return result, err
}

// advance converts the next page, and after the last one raises the version.
func (r *run) advance(tx *transaction, format *store.Format, result *outcome) (err error) {
	if err := checkInboxes(tx, format.Written); err != nil {
		return err
	}
	m, steps := format.Migration, r.steps(format.Version)
	at := slices.IndexFunc(steps, func(s step) bool { return s.name == m.Step })
	if at < 0 {
		if r.Quiet > 0 && tx.now.Before(m.QuietSince.Add(r.Quiet)) {
			return errSettling
		}
		at, m.After = 0, nil
	}
	s := steps[at]
	m.Step, result.step, result.rows = s.name, s.name, r.sizes[s.name].Of(s.rows)
	if m.After, err = s.page(tx, m.After, result.rows); err != nil || m.After != nil {
		return err
	}
	if at+1 < len(steps) {
		m.Step = steps[at+1].name
		return nil
	}
	format.Version, format.Migration, result.done = store.FormatVersion, nil, true
	return releaseLeases(tx)
}

// steps lists all that lies between an old version and this program's.
func (r *run) steps(from int) []step {
	steps := []step{r.voidTasks()}
	for version := from + 1; version <= store.FormatVersion; version++ {
		steps = append(steps, r.conversions[version]...)
	}
	if !r.Alone {
		steps = append(steps, checkAuditLogs)
	}
	return steps
}
