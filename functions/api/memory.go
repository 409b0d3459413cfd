package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
)

// bodyLimit is the most that a route's body may hold.
type bodyLimit struct {
	bytes int
	shape
}

var (
	usualBody   = bodyLimit{1 << 20, shape{values: 2000, containers: 200}}
	triggerBody = bodyLimit{4 << 20, usualBody.shape}
	bulkBody    = bodyLimit{16 << 20, shape{values: 200_000, containers: 20_000}}
)

const (
	// bodyCopies is a body as it was read, in huma's buffer, validated and decoded.
	// A patch is also merged, encoded and decoded again.
	bodyCopies  = 4
	patchCopies = 10
	// smallCallback is a body that costs less than budget.FreeBytes.
	smallCallback = 32 << 10
)

// readCosts is what the routes of a tag take to read a page of history.
var readCosts = map[string]int{"History": 1 << 20, "Reports": 1 << 20}

// withinBudget runs a route once it has the memory for its body, and that body
// is known to be of a harmless shape.
func (s *server) withinBudget(ctx context.Context, o op, hc huma.Context, next func(huma.Context)) (err error) {
	r, w := humago.Unwrap(hc)
	request := &budgeted{humaContext: hc, w: w}
	// A console page has a hold of its own, for all the calls that it makes.
	if !budget.IsOpen(ctx) {
		owner, err := s.owner(ctx, o, r)
		if err != nil {
			return err
		}
		ctx, request.hold = s.Budget.Open(ctx, owner, 1)
		defer request.hold.Close()
	}
	if err := budget.Charge(ctx, readCosts[o.Tag]); err != nil {
		return err
	}
	if hc.Operation().RequestBody != nil {
		if request.body, err = readBody(ctx, w, r, o.Body); err != nil {
			return err
		}
	}
	request.ctx = ctx
	next(request)
	return nil
}

// owner names whose share of the budget a request spends.
func (s *server) owner(ctx context.Context, o op, r *http.Request) (string, error) {
	if o.Role == worker && (r.ContentLength < 0 || r.ContentLength > smallCallback) {
		return s.Service.TenantOf(ctx, attemptOf(ctx))
	}
	return caller(ctx).Payer(r.PathValue("tenant")), nil
}

func readBody(ctx context.Context, w http.ResponseWriter, r *http.Request, limit bodyLimit) ([]byte, error) {
	copies := bodyCopies
	if r.Method == http.MethodPatch {
		copies = patchCopies
	}
	body, err := budget.ReadBody(ctx, w, r, limit.bytes, copies)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, newProblem(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than this route's limit of %d MiB", limit.bytes>>20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, newProblem(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", budget.UploadTimeout))
	case errors.Is(err, budget.ErrSpent):
		return nil, err
	case err != nil:
		return nil, newProblem(http.StatusBadRequest, "the body could not be read: "+err.Error())
	}
	found, err := measure(body, limit.shape)
	if err != nil {
		return nil, err
	}
	return body, budget.Charge(ctx, found.cost())
}

type humaContext = huma.Context

// budgeted is a request whose body has been read.
type budgeted struct {
	humaContext
	ctx  context.Context
	w    http.ResponseWriter
	hold *budget.Hold
	body []byte
}

func (b *budgeted) Context() context.Context { return b.ctx }

// BodyReader lets go of the body, which huma copies.
func (b *budgeted) BodyReader() io.Reader {
	body := b.body
	b.body = nil
	return bytes.NewReader(body)
}

func (b *budgeted) BodyWriter() io.Writer { return b }

// Write is called once, with the whole reply.
func (b *budgeted) Write(reply []byte) (int, error) { return b.hold.Send(b.w, reply) }
