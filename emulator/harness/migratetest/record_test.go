package migratetest

import (
	"archive/zip"
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	spanner "cloud.google.com/go/spanner/apiv1"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/harness/virtual"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/embedded"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
	"github.com/fairlane-scheduler/fairlane/functions"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/storage/seal"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

var keep = flag.Bool("keep", false, "write testdata/formatN.zip for the current format version, which must be new")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// TestRecordFormat writes the data that later tests migrate. It is run once for each
// format, with the code of its first release.
func TestRecordFormat(t *testing.T) {
	if !*keep {
		t.Skip("writes a file, so it runs only with -keep")
	}
	key := seal.GenerateKey()
	files := map[string]string{"seal.key": base64.StdEncoding.EncodeToString(key)}
	var rows []table.RowWrite
	synctest.Test(t, func(t *testing.T) {
		sys := virtual.New(t, virtual.Options{Start: Began, SealKey: key, Target: answerByPath})
		files[KeyFile], files[TokenFile] = createWork(t.Context(), sys)
		sys.Verify()
		rows = must(Snapshot(t.Context(), sys.Store.DB))
	})
	dir := t.TempDir()
	schemas := keepCommitTimes(rows)
	db := must(embedded.Open(embedded.Options{Dir: filepath.Join(dir, "store"), Schemas: schemas}))
	failure := errors.Join(restore(t.Context(), db, rows), db.Close())
	files[spannerFile] = throughSpanner(t, schemas, rows)
	for name, text := range files {
		failure = errors.Join(failure, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file := must(os.OpenFile(fmt.Sprintf("testdata/format%d.zip", store.FormatVersion), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	archive := zip.NewWriter(file)
	if err := errors.Join(failure, archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

func answerByPath(ctx context.Context, call delivery.Call) delivery.Result {
	return map[string]virtual.Target{
		"ok":       virtual.Answer(http.StatusOK, 0),
		"slow":     virtual.Answer(http.StatusOK, 8*time.Second),
		"hangs":    virtual.Answer(http.StatusOK, time.Hour),
		"accepts":  virtual.Answer(http.StatusAccepted, 0),
		"missing":  virtual.Answer(http.StatusNotFound, 0),
		"overload": virtual.Answer(http.StatusServiceUnavailable, 0),
	}[path.Base(call.Target.HTTP.URL)](ctx, call)
}

func targetAt(name string) *target.Target {
	return &target.Target{HTTP: &target.HTTP{URL: TargetURL + "/" + name, Headers: map[string]string{"X-Token": "kept secret"}, Body: "kept body"}}
}

// createWork leaves every kind of waiting and running work behind.
func createWork(ctx context.Context, sys *virtual.System) (key, token string) {
	submit := func(tenant, id, path string, at time.Time, how fire.Work) {
		job := wire.JobSpec{ID: id, At: at, JobSettings: wire.JobSettings{Target: targetAt(path), Work: how}}
		must(sys.API.SubmitJobs(ctx, tenant, wire.JobsRequest{Jobs: []wire.JobSpec{job}}))
	}
	var now time.Time
	exact, end := new(span.Duration), Began.Add(45*time.Minute)
	must(sys.API.PutPool(ctx, "side", wire.PoolSpec{Slots: 50}))
	must(sys.API.PutTenant(ctx, "acme", wire.TenantSpec{Weight: 3}))
	must(sys.API.PutTenant(ctx, "behind", wire.TenantSpec{Pool: "side", Quotas: wire.Quotas{InFlight: 1, Waiting: 10}}))
	must(sys.API.RotateSigningSecret(ctx, "acme"))
	key = must(sys.API.CreateKey(ctx, "acme", wire.KeyRequest{Name: "kept", Role: wire.Operator})).Key
	must(sys.API.PutTrigger(ctx, "acme", "minutely", wire.TriggerSpec{
		Spec: schedule.Spec{Cron: "* * * * *", Jitter: exact, EndAt: end}, Target: *targetAt("ok"), OnFailure: targetAt("ok"),
	}))
	must(sys.API.PutTrigger(ctx, "acme", "nightly", wire.TriggerSpec{
		Spec: schedule.Spec{Cron: "30 2 * * *", TimeZone: "Europe/London"}, Target: *targetAt("ok"), Paused: new(true),
	}))
	must(sys.API.PutTrigger(ctx, "acme", "once", wire.TriggerSpec{Spec: schedule.Spec{At: Began.Add(time.Minute)}, Target: *targetAt("ok")}))
	must(sys.API.PutTrigger(ctx, "behind", "often", wire.TriggerSpec{
		Spec: schedule.Spec{Cron: "*/20 * * * * *", Jitter: exact, EndAt: end}, Target: *targetAt("slow"),
	}))
	must(sys.API.Backfill(ctx, "acme", "nightly", wire.BackfillRequest{From: Began.AddDate(0, 0, -3), To: Began, Reason: "kept"}))
	submit("acme", "done", "ok", now, fire.Work{})
	submit("acme", "failed", "missing", now, fire.Work{})
	submit("acme", "later", "ok", Began.Add(time.Hour), fire.Work{})
	submit("acme", "due-in-pause", "ok", Stopped.Add(time.Minute), fire.Work{})
	submit("acme", "far", "ok", Began.AddDate(9, 0, 0), fire.Work{})

	// An outage leaves a backlog.
	sys.Sleep(5*time.Minute + 10*time.Second)
	sys.Down(functions.Dispatch)
	sys.SleepUntil(Stopped.Add(-time.Minute))
	sys.Up()
	sys.Sleep(30 * time.Second)
	must(sys.API.Backfill(ctx, "behind", "often", wire.BackfillRequest{From: Began.Add(-time.Minute), To: Began, Reason: "kept"}))
	onKey := fire.Work{Concurrency: &fire.Concurrency{Key: "db"}}
	submit("acme", "worker", "accepts", now, fire.Work{
		Concurrency: onKey.Concurrency, Completion: &fire.Completion{Deadline: span.Duration(5 * time.Minute)},
	})
	submit("acme", "backing-off", "overload", now, fire.Work{Retry: fire.RetryPolicy{MinBackoff: span.Duration(30 * time.Minute)}})
	sys.Sleep(10 * time.Second)
	submit("acme", "parked-1", "ok", now, onKey)
	submit("acme", "parked-2", "ok", now, onKey)
	submit("acme", "claimed", "hangs", now, fire.Work{})
	submit("behind", "holds-quota", "hangs", now, fire.Work{})
	sys.Sleep(10 * time.Second)
	submit("behind", "queued", "ok", now, fire.Work{})

	// The functions die one by one, and each leaves its input unread.
	sys.Down(functions.Lateness)
	submit("acme", "uncounted", "ok", now, fire.Work{})
	sys.Sleep(5 * time.Second)
	sys.Down(functions.Attempt)
	submit("acme", "unclaimed", "ok", now, fire.Work{})
	sys.SleepUntil(Stopped)
	sys.Down(functions.Dispatch)
	submit("acme", "unread", "ok", now, fire.Work{})
	submit("acme", "unread-later", "ok", Began.Add(time.Hour), fire.Work{})
	must(sys.API.PutTenant(ctx, "unread", wire.TenantSpec{}))
	return key, sys.Calls().Where(func(c virtual.Call) bool { return c.CallbackToken != "" })[0].CallbackToken
}

// keepCommitTimes gives the rows schemas that store commit times as they are.
func keepCommitTimes(rows []table.RowWrite) (schemas []*table.Schema) {
	for _, schema := range store.Schemas() {
		plain := *schema
		plain.Columns = slices.Clone(schema.Columns)
		for i := range plain.Columns {
			plain.Columns[i].Commit = false
		}
		for i := range rows {
			if rows[i].Schema == schema {
				rows[i].Schema = &plain
			}
		}
		schemas = append(schemas, &plain)
	}
	return schemas
}

// throughSpanner writes the rows to the emulator, and reads back the values that it stores.
func throughSpanner(t *testing.T, schemas []*table.Schema, rows []table.RowWrite) string {
	const database = "projects/test/instances/test/databases/kept"
	ctx, host := t.Context(), googletest.Spanner(t)
	created := google.CreateDatabase(ctx, host, database, must(store.DDL()))
	db := must(spannerdb.Open(ctx, spannerdb.Options{Database: database, EmulatorHost: host, Schemas: schemas}))
	if err := errors.Join(created, restore(ctx, db, rows), db.Close()); err != nil {
		t.Fatal(err)
	}
	client := must(spanner.NewClient(ctx, spannerdb.EmulatorOptions(host)...))
	defer client.Close()
	session := must(client.CreateSession(ctx, &spannerpb.CreateSessionRequest{Database: database}))
	var commit spannerpb.CommitRequest
	for _, schema := range schemas {
		insert := &spannerpb.Mutation_Write{Table: schema.Name}
		for _, column := range schema.Columns {
			insert.Columns = append(insert.Columns, column.Name)
		}
		insert.Values = must(client.Read(ctx, &spannerpb.ReadRequest{
			Session: session.GetName(), Table: schema.Name, Columns: insert.Columns, KeySet: &spannerpb.KeySet{All: true},
		})).GetRows()
		if len(insert.Values) > 0 {
			commit.Mutations = append(commit.Mutations, &spannerpb.Mutation{Operation: &spannerpb.Mutation_Insert{Insert: insert}})
		}
	}
	return string(must(protojson.Marshal(&commit)))
}
