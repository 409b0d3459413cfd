package google

import (
	"context"
	"errors"
	"fmt"

	databases "cloud.google.com/go/spanner/admin/database/apiv1"
	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/spansql"

	"github.com/fairlane-scheduler/fairlane/shared/storage/spannerdb"
)

// Schema maps the name of each table, column, index and row deletion policy to
// its definition. Like Spanner, it gives the order of columns no meaning.
type Schema map[string]string

// SchemaOf returns what results from applying the statements in order.
func SchemaOf(ddl []string) (Schema, error) {
	schema := Schema{}
	for _, statement := range ddl {
		if err := schema.apply(statement); err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	return schema, nil
}

func (s Schema) apply(statement string) error {
	added, required, err := additions(statement)
	if err != nil {
		return err
	}
	for _, name := range required {
		if s[name] == "" {
			return fmt.Errorf("%s does not exist yet", name)
		}
	}
	for name, definition := range added {
		if s[name] != "" {
			return fmt.Errorf("%s exists already", name)
		}
		s[name] = definition
	}
	return nil
}

// additions returns what a statement adds, and the names that must exist before it. It refuses any
// statement that is not an addition, since that could break the release that is still running.
func additions(statement string) (added Schema, required []string, err error) {
	parsed, err := spansql.ParseDDLStmt(statement)
	if err != nil {
		return nil, nil, err
	}
	switch s := parsed.(type) {
	case *spansql.CreateTable:
		added = Schema{}
		for _, column := range s.Columns {
			added[columnName(s.Name, column.Name)] = column.SQL()
		}
		if s.RowDeletionPolicy != nil {
			added[policyName(s.Name)] = s.RowDeletionPolicy.SQL()
		}
		s.Columns, s.RowDeletionPolicy = nil, nil
		added[tableName(s.Name)] = s.SQL()
		return added, nil, nil
	case *spansql.CreateIndex:
		return Schema{"index " + string(s.Name): s.SQL()}, []string{tableName(s.Table)}, nil
	case *spansql.AlterTable:
		switch a := s.Alteration.(type) {
		case spansql.AddColumn:
			return Schema{columnName(s.Name, a.Def.Name): a.Def.SQL()}, []string{tableName(s.Name)}, nil
		case spansql.AddRowDeletionPolicy:
			return Schema{policyName(s.Name): a.RowDeletionPolicy.SQL()}, []string{columnName(s.Name, a.RowDeletionPolicy.Column)}, nil
		}
	}
	return nil, nil, errNotAnAddition
}

var errNotAnAddition = errors.New("a statement may only add a table, a column, an index or a row deletion policy")

func tableName(table spansql.ID) string  { return "table " + string(table) }
func policyName(table spansql.ID) string { return "row deletion policy of " + string(table) }
func columnName(table, column spansql.ID) string {
	return fmt.Sprintf("column %s.%s", table, column)
}

// missingStatements returns those that add something which the schema does not have.
func (s Schema) missingStatements(ddl []string) (pending []string, err error) {
	for _, statement := range ddl {
		added, _, err := additions(statement)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
		for name := range added {
			if s[name] == "" {
				pending = append(pending, statement)
				break
			}
		}
	}
	return pending, nil
}

// ReadSchema returns the schema of a database on a Spanner emulator.
func ReadSchema(ctx context.Context, emulatorHost, database string) (Schema, error) {
	client, err := databases.NewDatabaseAdminClient(ctx, spannerdb.EmulatorOptions(emulatorHost)...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	answer, err := client.GetDatabaseDdl(ctx, &databasepb.GetDatabaseDdlRequest{Database: database})
	if err != nil {
		return nil, err
	}
	return SchemaOf(answer.GetStatements())
}

// extendSchema applies the statements that a database lacks, as Terraform would.
func extendSchema(ctx context.Context, host, database string, ddl []string) error {
	schema, err := ReadSchema(ctx, host, database)
	if err != nil {
		return err
	}
	pending, err := schema.missingStatements(ddl)
	if err != nil || len(pending) == 0 {
		return err
	}
	client, err := databases.NewDatabaseAdminClient(ctx, spannerdb.EmulatorOptions(host)...)
	if err != nil {
		return err
	}
	defer client.Close()
	operation, err := client.UpdateDatabaseDdl(ctx, &databasepb.UpdateDatabaseDdlRequest{Database: database, Statements: pending})
	if err != nil {
		return err
	}
	return operation.Wait(ctx)
}
