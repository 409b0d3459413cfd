// Package problem turns errors into the replies that report them (RFC 9457). It is the one place
// where the API and the console choose an HTTP status for an error of the services.
package problem

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// An error may quote its request. These bound its parts, in characters.
const (
	MaxFieldLength   = 300
	maxMessageLength = 1000
	maxDetailLength  = 4000
)

var statuses = map[refuse.Kind]int{
	refuse.Unauthenticated: http.StatusUnauthorized,
	refuse.Forbidden:       http.StatusForbidden,
	refuse.Missing:         http.StatusNotFound,
	refuse.Conflicting:     http.StatusConflict,
	refuse.Stale:           http.StatusPreconditionFailed,
	refuse.TooMany:         http.StatusUnprocessableEntity,
	refuse.Busy:            http.StatusTooManyRequests,
	refuse.Unavailable:     http.StatusServiceUnavailable,
}

// From describes an error that the caller can act on. For any other it returns nil: that one is
// Fairlane's own, and should be logged and not shown.
func From(err error) *wire.Problem {
	if p, ok := errors.AsType[*wire.Problem](err); ok {
		return p
	}
	if bad, ok := errors.AsType[*invalid.Error](err); ok {
		return Field(bad.Field, bad.Problem)
	}
	if refusal, ok := errors.AsType[*refuse.Error](err); ok {
		p := New(statuses[refusal.Kind], err.Error())
		p.Count, p.Limit = refusal.Count, refusal.Limit
		return p
	}
	return nil
}

// New returns a problem that names no field.
func New(status int, detail string) *wire.Problem {
	return &wire.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf("%.*s", maxDetailLength, detail)}
}

// Field returns the problem of one invalid field.
func Field(name, message string) *wire.Problem {
	return Fields(http.StatusUnprocessableEntity, []wire.FieldProblem{{Field: name, Message: message}}, 1)
}

// Fields returns a problem that lists some invalid fields, out of total.
func Fields(status int, shown []wire.FieldProblem, total int) *wire.Problem {
	var parts []string
	for i, f := range shown {
		f = wire.FieldProblem{Field: fmt.Sprintf("%.*s", MaxFieldLength, f.Field), Message: fmt.Sprintf("%.*s", maxMessageLength, f.Message)}
		shown[i], parts = f, append(parts, f.Field+": "+f.Message)
	}
	if more := total - len(shown); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	p := New(status, strings.Join(parts, "; "))
	p.Errors = shown
	return p
}
