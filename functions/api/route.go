package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
	"github.com/fairlane-scheduler/fairlane/shared/wire/refuse"
)

// Who may call a route, besides the holders of a role.
const (
	anyone    wire.Role = "anyone"
	anyCaller wire.Role = "any caller"
	worker    wire.Role = "worker" // holds a callback token
)

const (
	securityScheme = "bearer"

	tenantPath  = "/v1/tenants/{tenant}"
	triggerPath = tenantPath + "/triggers/{name}"
	poolPath    = "/v1/pools/{pool}"

	maxPath  = 1024
	maxQuery = 16 << 10
)

// op declares a route.
type op struct {
	ID, Method, Path string
	// Role is the least that a caller needs, in the path's tenant.
	Role    wire.Role
	Tag     string
	Summary string
	// Status defaults to 200, or to 204 for a reply without a body.
	Status int
	// Body defaults to usualBody.
	Body bodyLimit
}

// route registers a handler behind its access check. The handler may return
// the errors of the packages invalid and refuse; any other becomes a 500.
func route[I, O any](s *server, o op, handle func(context.Context, *I) (*O, error)) {
	ofTenant := o.Role.Covers(wire.Viewer) && o.Role != wire.Administrator
	if o.Role == "" || ofTenant && !strings.HasPrefix(o.Path, tenantPath) {
		panic("the route " + o.ID + " needs a role that fits its path")
	}
	o.Body = cmp.Or(o.Body, usualBody)
	operation := huma.Operation{
		OperationID: o.ID, Method: o.Method, Path: o.Path, Summary: o.Summary, Tags: []string{o.Tag},
		Description: "Who may call it: " + string(o.Role) + ".", Extensions: map[string]any{"x-role": o.Role},
		DefaultStatus: o.Status, MaxBodyBytes: -1, BodyReadTimeout: -1, // the guard reads the body
		RejectUnknownQueryParameters: true, Middlewares: huma.Middlewares{s.guard(o)},
	}
	if o.Role != anyone {
		operation.Security = []map[string][]string{{securityScheme: {}}}
	}
	huma.Register(s.api, operation, func(ctx context.Context, in *I) (out *O, err error) {
		defer func() {
			if p := recover(); p != nil {
				out, err = nil, problemFor(ctx, fmt.Errorf("panic in %s: %v\n%s", o.ID, p, debug.Stack()))
			}
		}()
		if out, err = handle(ctx, in); err != nil {
			return nil, problemFor(ctx, err)
		}
		return out, nil
	})
}

// pathNames finds the path parameters that hold a name. A fire's {key} does not.
var pathNames = regexp.MustCompile(`\{(tenant|pool|name|id)\}`)

// guard reads nothing of the body until it knows that the caller may send it.
func (s *server) guard(o op) func(huma.Context, func(huma.Context)) {
	names := pathNames.FindAllStringSubmatch(o.Path, -1)
	return func(hc huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(hc)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		ctx, err := s.admit(r, o.Role)
		err = cmp.Or(err, checkURL(r.URL))
		for _, name := range names {
			err = cmp.Or(err, fire.CheckName(name[1], r.PathValue(name[1])))
		}
		if err == nil {
			err = s.withinBudget(ctx, o, hc, next)
		}
		if err != nil {
			budget.Refuse(w, r, func() { writeProblem(w, problemFor(ctx, err)) })
		}
	}
}

// admit returns a context that says who is calling, if they may.
func (s *server) admit(r *http.Request, need wire.Role) (context.Context, error) {
	ctx := r.Context()
	switch need {
	case anyone:
		return ctx, nil
	case worker:
		pool, slot, ok := lifecycle.ParseCallbackToken(s.Service.Sealer, bearer(r))
		if !ok {
			return ctx, refuse.As(refuse.Unauthenticated, "send the call's Fairlane-Callback-Token in the header Authorization: Bearer TOKEN")
		}
		return context.WithValue(ctx, attemptKey{}, control.Attempt{Pool: pool, Slot: slot}), s.limiter.spend(bearer(r), s.Service.Store.Now())
	}
	p, ok := access.PrincipalFrom(ctx)
	if !ok {
		var err error
		if p, err = s.auth.Authenticate(ctx, bearer(r)); err != nil {
			return ctx, err
		}
		if p, err = s.auth.InTenant(ctx, p, r.PathValue("tenant")); err != nil {
			return ctx, err
		}
		ctx = access.WithPrincipal(ctx, p)
	}
	if p.Administrator {
		return ctx, nil
	}
	if err := s.limiter.spend(p.ID, s.Service.Store.Now()); err != nil || need == anyCaller {
		return ctx, err
	}
	return ctx, p.Require(r.PathValue("tenant"), need)
}

type attemptKey struct{}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// checkURL refuses what no key could hold, and a query that would be half read.
func checkURL(u *url.URL) error {
	if len(u.Path) > maxPath || !utf8.ValidString(u.Path) {
		return invalid.Field("path", "must be UTF-8 of at most %d bytes", maxPath)
	}
	if len(u.RawQuery) > maxQuery {
		return newProblem(http.StatusRequestURITooLong, fmt.Sprintf("the query is longer than %d KiB", maxQuery>>10))
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return newProblem(http.StatusBadRequest, "the query is malformed: "+err.Error())
	}
	for name, values := range query {
		if len(values) > 1 || !utf8.ValidString(values[0]) {
			return invalid.Field(name, "must be given once, in UTF-8")
		}
	}
	return nil
}

// caller is the principal of a request that has passed its guard.
func caller(ctx context.Context) access.Principal {
	p, _ := access.PrincipalFrom(ctx)
	return p
}

func author(ctx context.Context, reason string) control.Author {
	return control.Author{Actor: caller(ctx).Actor, Why: reason}
}
