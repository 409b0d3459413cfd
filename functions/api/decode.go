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

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// "Cron" is not "cron": a merge patch would keep both.
func init() { huma.ValidateStrictCasing = true }

// jsonOnly reads every body as JSON, whatever its Content-Type, since curl
// calls it a form. It passes over the byte-order mark that some editors write.
type jsonOnly struct{ huma.API }

var byteOrderMark = []byte("\uFEFF")

func (jsonOnly) Unmarshal(_ string, data []byte, v any) error {
	if !utf8.Valid(data) {
		return errors.New("is not UTF-8")
	}
	return json.Unmarshal(bytes.TrimPrefix(data, byteOrderMark), v)
}

// MergePatch is the body of a PATCH.
type MergePatch struct {
	Body json.RawMessage `contentType:"application/merge-patch+json" doc:"The fields to change, as in RFC 7396. A null restores the default."`
}

// patcher returns a function that applies a merge patch to a resource, and
// holds the result to the same schema as the body of a PUT.
func patcher[T any](s *server, patch MergePatch) func(T) (T, error) {
	return func(current T) (patched T, err error) {
		var changes, document any
		if err := json.Unmarshal(patch.Body, &changes); err != nil {
			return patched, invalid.Field("body", "%v", err)
		}
		// Merging would hide a null that names no field.
		if err := s.validate(reflect.TypeFor[T](), changes, misshapen); err != nil {
			return patched, err
		}
		if err := recode(current, &document); err != nil {
			return patched, err
		}
		document = merge(document, changes)
		if err := s.validate(reflect.TypeFor[T](), document, func(*huma.ErrorDetail) bool { return true }); err != nil {
			return patched, err
		}
		if err := recode(document, &patched); err != nil {
			return patched, invalid.Field("body", "%v", err)
		}
		return patched, nil
	}
}

// merge applies a patch as RFC 7396 says, to values that validation has already
// decoded. The json-patch library merges text, which it copies at each level and
// escapes for HTML. For a patch with a 1 MiB body it allocates 13 times that, and
// 69 times if the body is all "<". The memory budget allows 10 for the whole request.
func merge(document, patch any) any {
	changes, ok := patch.(map[string]any)
	if !ok {
		return patch
	}
	fields, ok := document.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	for name, change := range changes {
		if change == nil {
			delete(fields, name)
		} else {
			fields[name] = merge(fields[name], change)
		}
	}
	return fields
}

// recode converts a value by way of its JSON.
func recode(from, to any) error {
	text, err := wire.Encode(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// misshapen picks the faults that count even in part of a resource.
func misshapen(d *huma.ErrorDetail) bool {
	return d.Message == validation.MsgUnexpectedProperty || d.Message == validation.MsgExpectedObject
}

func (s *server) validate(t reflect.Type, value any, counts func(*huma.ErrorDetail) bool) error {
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
