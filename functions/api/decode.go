package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// "Cron" is not "cron": a merge patch would keep both.
func init() { huma.ValidateStrictCasing = true }

// jsonOnly reads every body as JSON, whatever its Content-Type, since curl
// calls it a form. It passes over the byte-order mark that some editors write.
type jsonOnly struct{ huma.API }

func (jsonOnly) Unmarshal(_ string, data []byte, v any) error {
	if !utf8.Valid(data) {
		return errors.New("is not UTF-8")
	}
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), v)
}

// durationSchema has the schema refuse a bad duration, which names the field
// where the decoder would not.
type durationSchema struct{}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:               huma.TypeString,
		Pattern:            `^\s*[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w))+)\s*$`,
		PatternDescription: "a duration such as 90s, 1h30m or 7d",
	}
}

// MergePatch is the body of a PATCH.
type MergePatch struct {
	Body json.RawMessage `contentType:"application/merge-patch+json" doc:"The fields to change, as in RFC 7396. A null restores the default."`
}

// patcher returns a function that applies a merge patch to a resource, and
// holds the result to the same schema as the body of a PUT.
func patcher[T any](s *server, patch MergePatch) func(T) (T, error) {
	return func(current T) (patched T, err error) {
		// Merging would hide a null that names no field.
		if err := s.validate(reflect.TypeFor[T](), patch.Body, misshapen); err != nil {
			return patched, err
		}
		text, err := json.Marshal(current)
		if err != nil {
			return patched, err
		}
		if text, err = jsonpatch.MergePatch(text, patch.Body); err != nil {
			return patched, invalid.Field("body", "is not a merge patch: %v", err)
		}
		if err := s.validate(reflect.TypeFor[T](), text, func(*huma.ErrorDetail) bool { return true }); err != nil {
			return patched, err
		}
		if err := json.Unmarshal(text, &patched); err != nil {
			return patched, invalid.Field("body", "%v", err)
		}
		return patched, nil
	}
}

// misshapen picks the faults that count even in part of a resource.
func misshapen(d *huma.ErrorDetail) bool {
	return d.Message == validation.MsgUnexpectedProperty || d.Message == validation.MsgExpectedObject
}

func (s *server) validate(t reflect.Type, text []byte, counts func(*huma.ErrorDetail) bool) error {
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return invalid.Field("body", "%v", err)
	}
	registry, path := s.api.OpenAPI().Components.Schemas, huma.NewPathBuffer(nil, 0)
	path.Push("body")
	var result huma.ValidateResult
	huma.Validate(registry, registry.Schema(t, true, ""), path, huma.ModeWriteToServer, value, &result)
	var faults []*huma.ErrorDetail
	for _, err := range result.Errors {
		if d, ok := errors.AsType[*huma.ErrorDetail](err); ok && counts(d) {
			faults = append(faults, d)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return schemaProblem(http.StatusUnprocessableEntity, faults)
}
