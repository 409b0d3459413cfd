package store

import (
	"embed"
	"io/fs"
)

//go:embed ddl/*.sql
var ddlFiles embed.FS

// DDL returns Spanner's schema: the numbered files that Terraform applies too,
// one statement each. A released file never changes, since Terraform would
// answer that with a new database.
func DDL() ([]string, error) {
	names, err := fs.Glob(ddlFiles, "ddl/*.sql")
	if err != nil {
		return nil, err
	}
	statements := make([]string, len(names))
	for i, name := range names {
		text, err := ddlFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		statements[i] = string(text)
	}
	return statements, nil
}
