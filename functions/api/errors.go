package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/fairlane-scheduler/fairlane/functions/api/problem"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const (
	problemContentType = "application/problem+json"
	// maxFieldProblems keeps the answer to a thousand bad jobs readable.
	maxFieldProblems = 10
	// statusClientGone is the customary status for a request that its caller gave up.
	statusClientGone = 499
)

// problemReply is a wire.Problem with the methods by which huma learns how to send an error.
type problemReply struct{ *wire.Problem }

func (p problemReply) GetStatus() int { return p.Status }

func (p problemReply) ContentType(string) string { return problemContentType }

func (p problemReply) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// writeError replies to an error outside huma.
func writeError(ctx context.Context, w http.ResponseWriter, err error) {
	p := replyFor(ctx, err)
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problemContentType)
	text, _ := json.Marshal(p) // holds only text and numbers
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(text, '\n')) // fails only if the caller has gone
}

// replyFor chooses the reply to an error. Fairlane's own errors are logged, and not shown.
func replyFor(ctx context.Context, err error) problemReply {
	if p := problem.From(err); p != nil {
		return problemReply{p}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return problemReply{problem.New(statusClientGone, "the request was cancelled")}
	}
	slog.ErrorContext(ctx, "request failed", "actor", caller(ctx).Actor, "error", err)
	return problemReply{problem.New(http.StatusInternalServerError, "Fairlane could not finish the request; its log says why")}
}

// rewriteHumaError gives huma's own errors the form of ours. Huma's repeat the offending input, which
// may hold secrets.
func rewriteHumaError(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	switch {
	case !ok:
		return body, nil
	case len(model.Errors) == 0:
		return problemReply{problem.New(model.Status, model.Detail)}, nil
	default:
		return problemReply{schemaProblem(model.Status, model.Errors)}, nil
	}
}

// schemaProblem describes violations of the schema in the same words as other invalid input.
func schemaProblem(status int, details []*huma.ErrorDetail) *wire.Problem {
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
	return problem.Fields(status, fields, len(details))
}
