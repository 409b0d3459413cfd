package google

import (
	"context"
	"fmt"

	databases "cloud.google.com/go/spanner/admin/database/apiv1"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	instances "cloud.google.com/go/spanner/admin/instance/apiv1"
	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
)

// CreateDatabase makes a database, and its instance, on a Spanner emulator. If the database exists, it
// keeps its rows and gets only the statements of ddl that it lacks.
func CreateDatabase(ctx context.Context, emulatorHost, database string, ddl []string) error {
	project, instance, name, err := spannerdb.SplitName(database)
	if err != nil {
		return err
	}
	if err := createInstance(ctx, emulatorHost, project, instance); err != nil && status.Code(err) != codes.AlreadyExists {
		return fmt.Errorf("create the instance of %s on %s: %w", database, emulatorHost, err)
	}
	err = createDatabase(ctx, emulatorHost, project+"/instances/"+instance, name, ddl)
	if status.Code(err) == codes.AlreadyExists {
		err = extendSchema(ctx, emulatorHost, database, ddl)
	}
	if err != nil {
		return fmt.Errorf("create %s on %s: %w", database, emulatorHost, err)
	}
	return nil
}

func createInstance(ctx context.Context, host, project, id string) error {
	client, err := instances.NewInstanceAdminClient(ctx, spannerdb.EmulatorOptions(host)...)
	if err != nil {
		return err
	}
	defer client.Close()
	operation, err := client.CreateInstance(ctx, &instancepb.CreateInstanceRequest{
		Parent:     project,
		InstanceId: id,
		Instance:   &instancepb.Instance{Config: project + "/instanceConfigs/emulator-config", DisplayName: id, NodeCount: 1},
	})
	if err == nil {
		_, err = operation.Wait(ctx)
	}
	return err
}

func createDatabase(ctx context.Context, host, instance, name string, ddl []string) error {
	client, err := databases.NewDatabaseAdminClient(ctx, spannerdb.EmulatorOptions(host)...)
	if err != nil {
		return err
	}
	defer client.Close()
	operation, err := client.CreateDatabase(ctx, &databasepb.CreateDatabaseRequest{
		Parent:          instance,
		CreateStatement: "CREATE DATABASE `" + name + "`",
		ExtraStatements: ddl,
	})
	if err == nil {
		_, err = operation.Wait(ctx)
	}
	return err
}
