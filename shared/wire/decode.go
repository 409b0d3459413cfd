package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// ZeroProblem says why a zero is refused where leaving the field out gives a default.
const ZeroProblem = "must be more than zero; leave it out for the default"

// Decode reads a request that a person has filled in with flags or a form. It
// refuses a field that T lacks. It also refuses a zero that would be lost on the
// way: "timeout": "0s" is left out when T is sent, so the server would silently use 3m.
func Decode[T any](text []byte) (request T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, err
	}
	sent, err := json.Marshal(request)
	if err != nil {
		return request, err
	}
	return request, checkZerosSent(text, sent)
}

// checkZerosSent finds a zero in given that is absent from sent.
func checkZerosSent(given, sent json.RawMessage) error {
	var givenFields, sentFields map[string]json.RawMessage
	if json.Unmarshal(given, &givenFields) != nil {
		if sent == nil && isZero(given) {
			return invalid.Field("", ZeroProblem)
		}
		return nil
	}
	_ = json.Unmarshal(sent, &sentFields) // an object that is not sent has no fields
	for _, name := range slices.Sorted(maps.Keys(givenFields)) {
		if err := checkZerosSent(givenFields[name], sentFields[name]); err != nil {
			return invalid.Within(name, err)
		}
	}
	return nil
}

func isZero(value json.RawMessage) bool {
	var number float64
	var length span.Duration
	return json.Unmarshal(value, &number) == nil && number == 0 || json.Unmarshal(value, &length) == nil && length == 0
}
