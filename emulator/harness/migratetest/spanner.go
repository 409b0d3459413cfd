package migratetest

import (
	"testing"

	spanner "cloud.google.com/go/spanner/apiv1"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/google"
	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
)

// ddlFiles is how many DDL files the release that wrote each format's data had.
var ddlFiles = map[int]int{1: 34}

// OpenOnSpanner returns a format's data in a database on Google's emulator, which
// gets the old release's schema, then its rows, and then today's DDL files.
func OpenOnSpanner(t *testing.T, version int, host, database string) *Data {
	t.Helper()
	d := UnpackOnSpanner(t, version, host, database)
	ddl, err := store.DDL()
	check(t, err)
	check(t, google.CreateDatabase(t.Context(), host, database, ddl))
	db, err := spannerdb.Open(t.Context(), spannerdb.Options{Database: database, EmulatorHost: host, Schemas: store.Schemas()})
	check(t, err)
	t.Cleanup(func() { db.Close() })
	d.Store.DB = db
	return d
}

// UnpackOnSpanner leaves the database as the old release had it, and does not open it.
func UnpackOnSpanner(t *testing.T, version int, host, database string) *Data {
	t.Helper()
	ctx, d := t.Context(), unpack(t, version)
	ddl, err := store.DDL()
	check(t, err)
	check(t, google.CreateDatabase(ctx, host, database, ddl[:ddlFiles[version]]))
	client, err := spanner.NewClient(ctx, spannerdb.EmulatorOptions(host)...)
	check(t, err)
	defer client.Close()
	session, err := client.CreateSession(ctx, &spannerpb.CreateSessionRequest{Database: database})
	check(t, err)
	var commit spannerpb.CommitRequest
	check(t, protojson.Unmarshal([]byte(d.File(t, spannerFile)), &commit))
	commit.Session = session.GetName()
	commit.Transaction = &spannerpb.CommitRequest_SingleUseTransaction{SingleUseTransaction: &spannerpb.TransactionOptions{
		Mode: &spannerpb.TransactionOptions_ReadWrite_{ReadWrite: &spannerpb.TransactionOptions_ReadWrite{}},
	}}
	_, err = client.Commit(ctx, &commit)
	check(t, err)
	return d
}
