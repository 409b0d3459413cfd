// Package term formats tables and untrusted text for a terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(readerOrWriter any) bool {
	f, ok := readerOrWriter.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Safe replaces control characters and line breaks, so that text from a tenant
// cannot move the cursor or break a row.
func Safe(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}

// Table returns a function that prints items in aligned columns, a row for each.
// The header's columns are separated by two spaces.
func Table[T any](header string, cells func(T) []any) func(io.Writer, []T) {
	return func(w io.Writer, items []T) {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, strings.ReplaceAll(header, "  ", "\t"))
		for _, item := range items {
			var texts []string
			for _, cell := range cells(item) {
				texts = append(texts, Cell(cell))
			}
			fmt.Fprintln(table, strings.Join(texts, "\t"))
		}
		_ = table.Flush() // as with any print, there is nowhere to report a failure
	}
}

// Cell formats one value. An empty one is a dash.
func Cell(value any) string {
	var text string
	switch v := value.(type) {
	case time.Time:
		if !v.IsZero() {
			text = v.Truncate(time.Millisecond).Format("2006-01-02T15:04:05.999Z07:00")
		}
	case span.Duration:
		text = v.Rounded().String()
	case float64:
		text = strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.2f", v), "0"), ".")
	default:
		text = Safe(fmt.Sprint(v))
	}
	if text == "" {
		return "-"
	}
	return text
}
