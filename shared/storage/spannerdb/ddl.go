package spannerdb

import (
	"fmt"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// DDL renders the statements that create the tables, each followed by its
// indexes. They have no closing semicolon.
func DDL(schemas []*table.Schema) []string {
	var statements []string
	for _, schema := range schemas {
		statements = append(statements, createTable(schema))
		for _, index := range schema.Indexes {
			statements = append(statements,
				fmt.Sprintf("CREATE INDEX `%s` ON `%s` (%s)", index.Name, schema.Name, keyList(index.Columns)))
		}
	}
	return statements
}

func createTable(schema *table.Schema) string {
	var out strings.Builder
	fmt.Fprintf(&out, "CREATE TABLE `%s` (\n", schema.Name)
	for i, column := range schema.Columns {
		fmt.Fprintf(&out, "  `%s` %s", column.Name, column.SpannerType())
		if i < schema.KeyColumns {
			out.WriteString(" NOT NULL")
		}
		if column.Commit {
			out.WriteString(" OPTIONS (allow_commit_timestamp = true)")
		}
		out.WriteString(",\n")
	}
	fmt.Fprintf(&out, ") PRIMARY KEY (%s)", keyList(schema.Key()))
	if at := schema.ExpiryColumn(); at >= 0 {
		fmt.Fprintf(&out, ",\n  ROW DELETION POLICY (OLDER_THAN(`%s`, INTERVAL 0 DAY))", schema.Columns[at].Name)
	}
	return out.String()
}

func keyList(columns []table.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = "`" + column.Name + "`"
		if column.Desc {
			names[i] += " DESC"
		}
	}
	return strings.Join(names, ", ")
}
