package chaos

import (
	"context"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/store"
	"github.com/fairlane-scheduler/fairlane/shared/table"
)

// attemptID names one attempt as its target sees it.
type attemptID struct {
	key    string
	number int
}

// claim is what the store held when an attempt began.
type claim struct {
	pool           string
	granted, ready time.Time
	// fresh is set for the first attempt of a fire or of its redrive.
	fresh bool
}

// ending is an attempt's row, and the true time of its commit.
type ending struct {
	outcome fire.Outcome
	error   string
	at      time.Time
}

type capChange struct {
	at    time.Time
	limit int
}

// journal is what has been committed. Unlike the store it keeps the past, and
// what tenants had before they were erased.
type journal struct {
	claims  map[attemptID]claim
	endings map[attemptID]ending
	// caps is by tenant, or by store.PoolScope.
	caps map[string][]capChange
	// discarded is the latest time up to which a pool's work was discarded.
	discarded time.Time
}

// journalDB keeps a run's journal.
type journalDB struct {
	table.DB
	run *run
}

func (db journalDB) Update(ctx context.Context, fn func(table.Writer) error) error {
	var last *notingWriter
	err := db.DB.Update(ctx, func(w table.Writer) error {
		last = &notingWriter{Writer: w}
		return fn(last)
	})
	if err == nil {
		db.run.note(last.rows)
	}
	return err
}

type notingWriter struct {
	table.Writer
	rows []table.Row
}

func (w *notingWriter) Write(c table.Change) {
	if c.Op != table.OpDelete {
		w.rows = append(w.rows, c.Row)
	}
	w.Writer.Write(c)
}

func (r *run) note(rows []table.Row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	j, now := &r.journal, time.Now()
	var started *store.Fire
	for _, row := range rows {
		switch row := row.(type) {
		case *store.Pool:
			scope := store.PoolScope(row.Name)
			j.caps[scope] = append(j.caps[scope], capChange{now, row.Slots})
			if row.Discarded.After(j.discarded) {
				j.discarded = row.Discarded
			}
		case *store.Tenant:
			j.caps[row.Name] = append(j.caps[row.Name], capChange{now, row.MaxInFlight})
		case *store.Fire:
			if row.State == fire.Running {
				started = row
			}
			r.seen["fire "+string(row.State)+" "+string(row.Reason)]++
		case *store.Slot: // a claim writes the fire, and then its slot
			if started != nil && row.Claimant != "" {
				j.claims[attemptID{started.Key(), started.Attempts}] = claim{row.Pool, row.StartAt, started.ReadyAt, started.Tries == 1}
				r.seen["start of "+string(started.Class)+" from "+string(started.Origin)]++
			}
			started = nil
		case *store.Attempt:
			id := attemptID{row.Key(), row.Number}
			if _, twice := j.endings[id]; twice {
				r.findings = append(r.findings, finding{"attempts", "two commits ended an attempt of " + id.key})
			}
			j.endings[id] = ending{row.Outcome, row.Error, now}
		}
	}
}

// capBetween is the highest that a cap was at any time in a period.
func (j *journal) capBetween(scope string, from, to time.Time) (highest int) {
	for _, c := range j.caps[scope] {
		if c.at.Before(from) {
			highest = c.limit
		} else if !c.at.After(to) {
			highest = max(highest, c.limit)
		}
	}
	return highest
}
