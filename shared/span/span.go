// Package span reads and writes times as people do: a [Duration] such as "90s", "1h30m" or "7d", and a
// [Moment] such as "2027-02-01 02:30" or "2h ago". It also has the few helpers that package time lacks.
package span

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// Duration is a time.Duration that is text in JSON and YAML.
type Duration time.Duration

// NonzeroFormat is the `format` tag of a Duration field whose zero value means "use the default". The API
// and configuration files refuse "0s" for such a field, since it would not mean zero.
const NonzeroFormat = "nonzero-duration"

// Parse reads a Go duration that may also use days (d) and weeks (w).
func Parse(text string) (Duration, error) {
	d, err := str2duration.ParseDuration(strings.TrimSpace(text))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 1h30m or 7d", text)
	}
	if d == 0 && strings.ContainsAny(text, "123456789") {
		return 0, fmt.Errorf("%q is shorter than a nanosecond", text)
	}
	return Duration(d), nil
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String drops the zero units that time.Duration prints: "3m", not "3m0s".
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = Parse(string(text))
	return err
}

// Rounded keeps the two or three digits that a person wants to read: 1.234567s becomes 1.2s.
func (d Duration) Rounded() Duration {
	unit := 100 * time.Microsecond
	switch size := d.Std().Abs(); {
	case size >= time.Hour:
		unit = time.Minute
	case size >= 10*time.Second:
		unit = time.Second
	case size >= time.Second:
		unit = 100 * time.Millisecond
	case size >= 10*time.Millisecond:
		unit = time.Millisecond
	}
	return Duration(d.Std().Round(unit))
}
