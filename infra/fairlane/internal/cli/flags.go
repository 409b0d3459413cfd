package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// flagValue is a flag that hands on what it parses.
type flagValue struct {
	parse func(string) (any, error)
	set   func(any)
	// clearable makes empty text nil.
	clearable bool

	text  string
	value any
}

func (v *flagValue) String() string { return v.text }
func (v *flagValue) Type() string   { return "value" }

func (v *flagValue) Set(text string) (err error) {
	if v.text, v.value = text, nil; text != "" || !v.clearable {
		v.value, err = v.parse(text)
	}
	v.set(v.value)
	return err
}

// nonzero refuses a zero for a flag whose request would take it for the default.
func nonzero(cmd *cobra.Command, flag string) *cobra.Command {
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f := cmd.Flag(flag); f.Changed && strings.IndexAny(f.Value.String(), "0-") == 0 {
			return invalid.Field("--"+flag, wire.ZeroProblem)
		}
		return nil
	}
	return cmd
}

// document is a JSON object that flags fill in. It holds only what was given,
// so it can serve as a merge patch.
type document map[string]any

// field ties a flag to a dotted path in a document.
type field struct {
	flag, path, usage string
	parse             func(string) (any, error)
}

func text(s string) (any, error)    { return s, nil }
func number(s string) (any, error)  { return strconv.ParseFloat(s, 64) }
func boolean(s string) (any, error) { return strconv.ParseBool(s) }
func length(s string) (any, error)  { return span.Parse(s) }

// bind adds the fields' flags, and --set for all that has no flag. An empty
// value becomes null, which restores the default.
func (d document) bind(cmd *cobra.Command, fields ...field) *cobra.Command {
	for _, f := range fields {
		set := func(value any) { d.set(strings.Split(f.path, "."), value) }
		cmd.Flags().Var(&flagValue{parse: f.parse, set: set, clearable: true}, f.flag, f.usage)
	}
	cmd.Flags().Func("set", "any field of the API, as `path=JSON`, such as 'retry.statuses=[404]'; may be repeated", func(given string) error {
		path, value, ok := strings.Cut(given, "=")
		// What names a zone must be known to placeTimes, as its flag is.
		namesZone := slices.IndexFunc(fields, func(f field) bool { return f.path == path && (f.flag == zoneFlag || f.flag == "cron") })
		switch {
		case !ok:
			return errors.New("it must be path=value")
		case namesZone >= 0:
			var unquoted string
			if json.Unmarshal([]byte(value), &unquoted) == nil {
				value = unquoted
			}
			return cmd.Flags().Set(fields[namesZone].flag, value)
		case json.Valid([]byte(value)):
			d.set(strings.Split(path, "."), json.RawMessage(value))
		default:
			d.set(strings.Split(path, "."), value)
		}
		return nil
	})
	return cmd
}

func (d document) set(path []string, value any) {
	if len(path) == 1 {
		d[path[0]] = value
		return
	}
	inner, ok := d[path[0]].(document)
	if !ok {
		inner = document{}
		d[path[0]] = inner
	}
	inner.set(path[1:], value)
}

func (d document) patch() json.RawMessage {
	text, _ := json.Marshal(d) // it fails only for NaN, and then the API refuses the empty patch
	return text
}

// decode reads a document as the API's type, refusing a field that it lacks.
func decode[T any](d document) (T, error) {
	v, err := wire.Decode[T](d.patch())
	if _, named := errors.AsType[*invalid.Error](err); err != nil && !named {
		err = invalid.Field("flags", "%v", err)
	}
	return v, err
}

var scheduleFields = []field{
	{"cron", "cron", "a cron `expression` of five or six fields", text},
	{"every", "every", "a `period`, such as 90s or 14d", length},
	{"at", "at", "one `time`", moment},
	{zoneFlag, "time_zone", "the `zone` of the schedule, and of times without an offset (default UTC)", text},
	{"jitter", "jitter", "the longest `smear`; 0s opts out (default 60s)", length},
	{"start-at", "start_at", "no instant lies before this `time`", moment},
	{"end-at", "end_at", "no instant lies at or after this `time`", moment},
}

var workFields = []field{
	{"url", "target.http.url", "the `URL` to call", text},
	{"method", "target.http.method", "the HTTP `method` (default POST)", text},
	{"body", "target.http.body", "the request's `text`", text},
	{"timeout", "timeout", "how `long` the target may take (default 3m)", length},
	{"attempts", "retry.attempts", "the `number` of attempts in all (default 8)", number},
	{"concurrency-key", "concurrency.key", "a `name` whose work shares a limit", text},
	{"concurrency-limit", "concurrency.limit", "the `number` that may run at once under the key (default 1)", number},
}

func (d document) bindHeaders(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Func("header", "a request header, as `'Name: value'`; may be repeated", func(given string) error {
		name, value, ok := strings.Cut(given, ":")
		if !ok {
			return errors.New("it must be 'Name: value'")
		}
		d.set([]string{"target", "http", "headers", name}, strings.TrimSpace(value))
		return nil
	})
	return cmd
}

// open opens a file, or for "-" standard input.
func open(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}
