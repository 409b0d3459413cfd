// Package term writes for people at a terminal.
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

// Is reports whether a reader or writer is a terminal.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Safe keeps users' text from moving the cursor, or from breaking a row.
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

// Table aligns rows under a header.
type Table struct{ w *tabwriter.Writer }

// NewTable begins a table. The header's columns are separated by two spaces.
func NewTable(w io.Writer, header string) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(t.w, strings.ReplaceAll(header, "  ", "\t"))
	return t
}

// Row adds a row.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = Cell(cell)
	}
	fmt.Fprintln(t.w, strings.Join(texts, "\t"))
}

// End writes the table out.
func (t Table) End() { _ = t.w.Flush() } // as with any print, there is nowhere to report a failure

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
