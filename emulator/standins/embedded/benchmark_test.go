package embedded

import (
	"fmt"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// The tables of a scheduler in miniature.
type (
	benchTrigger struct {
		Tenant, Name, Cron string
		Target             struct{ URL, Method string }
		Next               time.Time
	}
	benchFire struct {
		Tenant, Trigger string
		Instant         time.Time `table:"desc"`
		State, Attempts int
		Key             string
		Due, Started    time.Time
		Until           time.Time `table:"expires"`
	}
	benchSlot struct {
		Tenant string
		ID     int
		Lease  time.Time
	}
	benchMessage struct {
		Shard int
		At    time.Time `table:"commit"`
		ID    int
	}
)

var (
	benchTriggers = table.Define[benchTrigger]("Triggers", 2)
	benchFires    = table.Define[benchFire]("Fires", 3)
	benchSlots    = table.Define[benchSlot]("Slots", 2)
	benchInbox    = table.Define[benchMessage]("Inbox", 3)
)

const benchBatch, benchTriggerCount, benchShards = 100, 20_000, 4

// pipeline moves batches of fires through three commits and an inbox, at eight
// writes and five point reads a fire.
type pipeline struct {
	db       *DB
	triggers []table.Key
	fired    int
	cursor   time.Time
	inbox    []*benchMessage
}

func newPipeline(b *testing.B, dir string) *pipeline {
	b.Helper()
	schemas := []*table.Schema{benchTriggers.Schema(), benchFires.Schema(), benchSlots.Schema(), benchInbox.Schema()}
	p := &pipeline{db: mustOpen(b, Options{Dir: dir, Schemas: schemas})}
	var rows []*benchTrigger
	for i := range benchTriggerCount {
		row := &benchTrigger{Tenant: fmt.Sprint("tenant-", i%100), Name: fmt.Sprint("trigger-", i), Cron: "* * * * * *"}
		row.Target.URL, row.Target.Method = "https://example.com/hooks/"+row.Name, "POST"
		p.triggers = append(p.triggers, benchTriggers.KeyOf(row))
		if rows = append(rows, row); len(rows) == 1000 {
			check(b, put(b, p.db, benchTriggers, rows...))
			rows = nil
		}
	}
	return p
}

func (p *pipeline) round(b *testing.B) {
	b.Helper()
	now, triggerKeys := time.Now(), p.triggers[p.fired%benchTriggerCount:][:benchBatch]
	var fireKeys, slotKeys []table.Key
	check(b, p.db.Update(b.Context(), func(w table.Writer) error {
		triggers, err := benchTriggers.GetMany(w, triggerKeys)
		for i, trigger := range triggers {
			trigger.Next = now
			fire := &benchFire{Tenant: trigger.Tenant, Trigger: trigger.Name, Instant: now, Due: now, Key: trigger.Name}
			slot := &benchSlot{Tenant: trigger.Tenant, ID: p.fired + i}
			fireKeys, slotKeys = append(fireKeys, benchFires.KeyOf(fire)), append(slotKeys, benchSlots.KeyOf(slot))
			benchTriggers.Replace(w, trigger)
			benchFires.Put(w, fire)
			benchSlots.Put(w, slot)
		}
		for _, message := range p.inbox {
			benchInbox.DeleteRow(w, message)
		}
		return err
	}))
	check(b, p.db.Update(b.Context(), func(w table.Writer) error {
		if _, err := benchTriggers.GetMany(w, triggerKeys); err != nil {
			return err
		}
		slots, err := benchSlots.GetMany(w, slotKeys)
		for _, slot := range slots {
			slot.Lease = now
			benchSlots.Replace(w, slot)
		}
		return err
	}))
	check(b, p.db.Update(b.Context(), func(w table.Writer) error {
		slots, err := benchSlots.GetMany(w, slotKeys)
		if err != nil {
			return err
		}
		fires, err := benchFires.GetMany(w, fireKeys)
		for i, fire := range fires {
			fire.State, fire.Attempts, fire.Started, fire.Until = 1, 1, now, now.Add(time.Hour)
			benchFires.Replace(w, fire)
			benchSlots.DeleteRow(w, slots[i])
			benchInbox.Put(w, &benchMessage{Shard: i % benchShards, ID: slots[i].ID})
		}
		return err
	}))
	p.poll(b)
	if p.fired += benchBatch; len(p.inbox) != benchBatch {
		b.Fatalf("the inbox held %d messages, want %d", len(p.inbox), benchBatch)
	}
}

func (p *pipeline) poll(b *testing.B) {
	b.Helper()
	ranges := make([]table.Range, benchShards)
	for shard := range ranges {
		ranges[shard] = table.Range{Prefix: table.Key{shard}, After: table.Key{p.cursor}}
	}
	check(b, p.db.View(b.Context(), func(r table.Reader) error {
		each, err := benchInbox.ScanEach(r, ranges)
		p.cursor, p.inbox = r.Time(), p.inbox[:0]
		for _, messages := range each {
			p.inbox = append(p.inbox, messages...)
		}
		return err
	}))
}

// With -benchtime=10000x the history grows to a million rows.
func BenchmarkPipeline(b *testing.B) {
	for _, mode := range []struct{ name, dir string }{{"disk", b.TempDir()}, {"memory", ""}} {
		b.Run(mode.name, func(b *testing.B) {
			p := newPipeline(b, mode.dir)
			b.ReportAllocs()
			for b.Loop() {
				p.round(b)
			}
			b.ReportMetric(float64(p.fired)/b.Elapsed().Seconds(), "fires/s")
		})
	}
}

func BenchmarkPollEmptyInbox(b *testing.B) {
	p := newPipeline(b, b.TempDir())
	for range 500 {
		p.round(b)
	}
	b.ReportAllocs()
	for b.Loop() {
		p.poll(b)
	}
}

func BenchmarkOpenInMemory(b *testing.B) {
	for b.Loop() {
		db, err := Open(noteOptions(""))
		check(b, err)
		check(b, db.Close())
	}
}
