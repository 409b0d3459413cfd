package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// MergePatch is the body of a PATCH.
type MergePatch struct {
	Body json.RawMessage `contentType:"application/merge-patch+json" doc:"The fields to change, as in RFC 7396. A null restores the default."`
}

// patchFunc returns a function that applies a merge patch to a resource, and checks the result against
// the same schema as the body of a PUT. The service calls it again if the resource changes meanwhile.
func patchFunc[T any](s *server, patch MergePatch) func(T) (T, error) {
	return func(current T) (patched T, err error) {
		var changes, document any
		if err := json.Unmarshal(patch.Body, &changes); err != nil {
			return patched, invalid.Field("body", "%v", err)
		}
		// Check the patch itself first: after merging, a null for a misspelt field would leave no trace.
		if err := s.validate(reflect.TypeFor[T](), changes, isStructural); err != nil {
			return patched, err
		}
		if err := convertViaJSON(current, &document); err != nil {
			return patched, err
		}
		document = merge(document, changes)
		if err := s.validate(reflect.TypeFor[T](), document, func(*huma.ErrorDetail) bool { return true }); err != nil {
			return patched, err
		}
		if err := convertViaJSON(document, &patched); err != nil {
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

func convertViaJSON(from, to any) error {
	text, err := wire.Encode(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// isStructural picks the violations that apply to a patch as well as to a whole resource. A missing
// required field, for one, does not.
func isStructural(d *huma.ErrorDetail) bool {
	return d.Message == validation.MsgUnexpectedProperty || d.Message == validation.MsgExpectedObject
}

// validate checks a decoded value against the schema of t, and reports the violations that matter.
func (s *server) validate(t reflect.Type, value any, matters func(*huma.ErrorDetail) bool) error {
	registry, path := s.api.OpenAPI().Components.Schemas, huma.NewPathBuffer(nil, 0)
	path.Push("body")
	var result huma.ValidateResult
	huma.Validate(registry, registry.Schema(t, true, ""), path, huma.ModeWriteToServer, value, &result)
	var violations []*huma.ErrorDetail
	for _, err := range result.Errors {
		if d, ok := errors.AsType[*huma.ErrorDetail](err); ok && matters(d) {
			violations = append(violations, d)
		}
	}
	if len(violations) == 0 {
		return nil
	}
	return schemaProblem(http.StatusUnprocessableEntity, violations)
}
