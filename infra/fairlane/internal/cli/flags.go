package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// timeFlag reads a time as people type it.
func timeFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*t, err = span.ParseMoment(text, time.Now().UTC())
		return err
	})
}

func periodFlags(cmd *cobra.Command, p *client.Period) *cobra.Command {
	timeFlag(cmd, &p.From, "from", "the `time` at which the period starts")
	timeFlag(cmd, &p.To, "to", "the `time` before which it ends")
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
func moment(s string) (any, error)  { return span.ParseMoment(s, time.Now().UTC()) }
func length(s string) (any, error)  { return span.Parse(s) }

// bind adds the fields' flags, and --set for all that has no flag. An empty
// value becomes null, which restores the default.
func (d document) bind(cmd *cobra.Command, fields ...field) *cobra.Command {
	for _, f := range fields {
		cmd.Flags().Func(f.flag, f.usage, func(given string) (err error) {
			var value any
			if given != "" {
				value, err = f.parse(given)
			}
			d.set(strings.Split(f.path, "."), value)
			return err
		})
	}
	cmd.Flags().Func("set", "any field of the API, as `path=JSON`, such as 'retry.statuses=[404]'; may be repeated", func(given string) error {
		path, value, ok := strings.Cut(given, "=")
		switch {
		case !ok:
			return errors.New("it must be path=value")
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
func decode[T any](d document) (v T, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(d.patch())))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); err != nil {
		return v, invalid.Field("flags", "%v", err)
	}
	return v, nil
}

var scheduleFields = []field{
	{"cron", "cron", "a cron `expression` of five or six fields", text},
	{"every", "every", "a fixed `period`, such as 90s", length},
	{"at", "at", "one `time`", moment},
	{"time-zone", "time_zone", "the `zone` of a cron schedule (default UTC)", text},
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
