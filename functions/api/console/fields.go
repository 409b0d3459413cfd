package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions/api/problem"
	"github.com/fairlane-scheduler/fairlane/shared/schedule"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// fieldKind says how a field is shown and read.
type fieldKind string

const (
	textKind     fieldKind = ""
	longTextKind fieldKind = "long"
	// headersKind is a map, as lines of "Name: value".
	headersKind  fieldKind = "headers"
	integerKind  fieldKind = "integer"
	numberKind   fieldKind = "number"
	durationKind fieldKind = "duration"
	timeKind     fieldKind = "utcTime"
	// switchKind chooses which other fields apply, and is not sent itself.
	switchKind fieldKind = "switch"
)

// These stop a form from growing into a large patch. The API's own limits are lower.
const (
	maxFieldBytes  = 8 << 10
	maxHeaderLines = 1000
)

// field is one input. Its Name is its path in the API's JSON, which is also how
// the API's errors name it.
type field struct {
	Name, Label, Help, Example string
	Kind                       fieldKind
	Options                    []string
	// Only, if set, is the option of a switch that must be chosen for the field to apply.
	Only           string
	Wide, Required bool
}

// values holds the text of fields by name.
type values map[string]string

// jsonObject is a JSON object. A nil value removes its field in a merge patch.
type jsonObject map[string]any

func (object jsonObject) set(path string, value any) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		object[name] = value
		return
	}
	inner, ok := object[name].(jsonObject)
	if !ok {
		inner = jsonObject{}
		object[name] = inner
	}
	inner.set(rest, value)
}

func decode[T any](object jsonObject) (body T, err error) {
	text, err := json.Marshal(object)
	if err != nil {
		return body, err
	}
	return wire.Decode[T](text)
}

// format returns the field's text, given a flattened resource.
func (f field) format(stored values) string {
	switch f.Kind {
	case timeKind:
		t, notTime := time.Parse(time.RFC3339Nano, stored[f.Name])
		clock, err := stored.clock()
		if notTime != nil || err != nil {
			return stored[f.Name]
		}
		return clock.Write(t)
	case headersKind:
		var lines []string
		for _, path := range slices.Sorted(maps.Keys(stored)) {
			if name, ok := strings.CutPrefix(path, f.Name+"."); ok {
				lines = append(lines, name+": "+stored[path])
			}
		}
		return strings.Join(lines, "\n")
	default:
		return stored[f.Name]
	}
}

var (
	throughTextarea = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")
	throughInput    = strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD")
)

// normalise changes text as a browser would, so that a field that the user did not touch compares
// equal to what was shown.
func (f field) normalise(text string) string {
	if f.Kind == longTextKind || f.Kind == headersKind {
		return throughTextarea.Replace(text)
	}
	return strings.TrimSpace(throughInput.Replace(text))
}

// parse returns the JSON value of the field's text, or nil if it is empty. before is the text that was
// shown.
func (f field) parse(text, before string, clock schedule.Clock, now time.Time) (any, error) {
	if text == "" {
		return nil, nil
	}
	if f.Kind != longTextKind && f.Kind != headersKind && len(text) > maxFieldBytes {
		return nil, fmt.Errorf("is longer than %d KiB", maxFieldBytes>>10)
	}
	switch f.Kind {
	case integerKind:
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
		return nil, fmt.Errorf("%q is not a whole number", text)
	case numberKind:
		if x, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
			return x, nil
		}
		return nil, fmt.Errorf("%q is not a number", text)
	case durationKind:
		return span.Parse(text)
	case timeKind:
		return parseTime(text, clock, now)
	case headersKind:
		return parseHeaders(text, before)
	default:
		return text, nil
	}
}

// parseHeaders returns a merge patch, in which a header whose line was deleted is nil.
func parseHeaders(text, before string) (jsonObject, error) {
	if strings.Count(text, "\n") >= maxHeaderLines {
		return nil, fmt.Errorf("has more than %d lines", maxHeaderLines)
	}
	headers := jsonObject{}
	for line := range strings.Lines(before) {
		name, _, _ := strings.Cut(line, ":")
		headers[name] = nil
	}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if strings.TrimSpace(line) != "" {
			return nil, errors.New(`write each header on its own line, as "Name: value"`)
		}
	}
	return headers, nil
}

// changedFields returns a merge patch of the fields whose text differs from what was shown. The rest
// stay as they are stored. If the time zone has changed, times count as changed too, since the same
// text then means another time.
func changedFields(fields []field, shown, typed values, now time.Time) (jsonObject, error) {
	clock, err := typed.clock()
	if err != nil {
		return nil, err
	}
	shownClock, _ := shown.clock() // a zone that cannot be read counts as changed
	patch := jsonObject{}
	for _, f := range fields {
		before := f.normalise(shown[f.Name])
		zoneChanged := f.Kind == timeKind && before != "" && clock != shownClock
		if f.Kind == switchKind || typed[f.Name] == before && !zoneChanged {
			continue
		}
		value, err := f.parse(typed[f.Name], before, clock, now)
		if err != nil {
			return nil, problem.Field(f.Name, err.Error())
		}
		patch.set(f.Name, value)
	}
	return patch, nil
}
