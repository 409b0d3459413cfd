package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

const (
	problemType = "application/problem+json"
	// maxFieldProblems keeps the answer to a thousand bad jobs readable.
	maxFieldProblems = 10
	// These bound, in characters, what an error repeats of its request.
	maxFieldLength   = 300
	maxMessageLength = 1000
	maxDetailLength  = 4000
	// statusClientGone is the customary status for a request that its caller gave up.
	statusClientGone = 499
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

// problem is a wire.Problem that huma can send.
type problem struct{ wire.Problem }

func newProblem(status int, detail string) *problem {
	return &problem{wire.Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf("%.*s", maxDetailLength, detail)}}
}

func (p *problem) GetStatus() int { return p.Status }

func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

func writeProblem(w http.ResponseWriter, p *problem) {
	for name, values := range p.GetHeaders() {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", problemType)
	text, _ := json.Marshal(p) // holds only text and numbers
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(text, '\n')) // fails only if the caller has gone
}

// problemFor sorts an error by who can fix it. Our own faults are logged, not shown.
func problemFor(ctx context.Context, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if bad, ok := errors.AsType[*invalid.Error](err); ok {
		return fieldsProblem(http.StatusUnprocessableEntity, []wire.FieldProblem{{Field: bad.Field, Message: bad.Problem}}, 1)
	}
	if refusal, ok := errors.AsType[*refuse.Error](err); ok {
		p := newProblem(statuses[refusal.Kind], err.Error())
		p.Count, p.Limit = refusal.Count, refusal.Limit
		return p
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return newProblem(statusClientGone, "the request was cancelled")
	}
	slog.ErrorContext(ctx, "request failed", "actor", caller(ctx).Actor, "error", err)
	return newProblem(http.StatusInternalServerError, "Fairlane could not finish the request; its log says why")
}

// fieldsProblem shows the first few of a number of faults.
func fieldsProblem(status int, shown []wire.FieldProblem, faults int) *problem {
	var parts []string
	for i, f := range shown {
		f = wire.FieldProblem{Field: fmt.Sprintf("%.*s", maxFieldLength, f.Field), Message: fmt.Sprintf("%.*s", maxMessageLength, f.Message)}
		shown[i], parts = f, append(parts, f.Field+": "+f.Message)
	}
	if more := faults - len(shown); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	p := newProblem(status, strings.Join(parts, "; "))
	p.Errors = shown
	return p
}

// restateProblem gives huma's own errors our form. Theirs repeat the offending
// input, which may hold secrets.
func restateProblem(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	switch {
	case !ok:
		return body, nil
	case len(model.Errors) == 0:
		return newProblem(model.Status, model.Detail), nil
	default:
		return schemaProblem(model.Status, model.Errors), nil
	}
}

func schemaProblem(status int, details []*huma.ErrorDetail) *problem {
	details = slices.CompactFunc(details, func(a, b *huma.ErrorDetail) bool { return a.Location == b.Location && a.Message == b.Message })
	fields := make([]wire.FieldProblem, min(len(details), maxFieldProblems))
	for i, d := range details[:len(fields)] {
		location, message := d.Location, d.Message
		var missing string
		if _, err := fmt.Sscanf(message, validation.MsgExpectedRequiredProperty, &missing); err == nil {
			location, message = location+"."+missing, "is required"
		} else if message == validation.MsgUnexpectedProperty {
			message = "is an unknown field"
		}
		// Drop the leading "body", "query" or "header".
		if _, field, ok := strings.Cut(location, "."); ok {
			location = field
		}
		fields[i] = wire.FieldProblem{Field: location, Message: message}
	}
	return fieldsProblem(status, fields, len(details))
}
