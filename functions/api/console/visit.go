package console

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

const pageSize = 50

// visit is one request for a page. Templates see what is exported.
type visit struct {
	ctx context.Context
	w   http.ResponseWriter
	r   *http.Request
	api *client.Client
	// hold and posted are set for a caller who is signed in.
	hold   *budget.Hold
	posted url.Values

	Caller access.Principal
	Now    time.Time
	// Pool, Tenant and Trigger are the names in the path, where it has them.
	Pool, Tenant, Trigger string
}

// open serves a page to anyone, and its error as a page too.
func (s *server) open(show func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{
			ctx: r.Context(), w: w, r: r, api: s.api, Now: s.Auth.Store.Now(),
			Pool: r.PathValue("pool"), Tenant: r.PathValue("tenant"), Trigger: r.PathValue("name"),
		}
		err := show(v)
		if err == nil {
			return
		}
		problem := problemOf(v.ctx, err)
		v.Pool, v.Tenant, v.Trigger = "", "", "" // they may not exist, so link to none
		budget.Refuse(w, r, func() {
			if err := v.render(page{Template: "error", Title: problem.Title, Status: problem.Status, Data: problem}); err != nil {
				http.Error(w, problem.Detail, problem.Status)
			}
		})
	})
}

func refusal(status int, detail string) *wire.Problem {
	return &wire.Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

func badField(name, message string) *wire.Problem {
	problem := refusal(http.StatusUnprocessableEntity, name+": "+message)
	problem.Errors = []wire.FieldProblem{{Field: name, Message: message}}
	return problem
}

// problemOf says what the visitor may know of an error. Our own faults are logged.
func problemOf(ctx context.Context, err error) *wire.Problem {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem
	}
	if bad, ok := errors.AsType[*invalid.Error](err); ok {
		return badField(bad.Field, bad.Problem)
	}
	if unknownCaller(err) {
		return refusal(http.StatusUnauthorized, err.Error())
	}
	if ctx.Err() == nil {
		slog.ErrorContext(ctx, "console page failed", "error", err)
	}
	return refusal(http.StatusInternalServerError, "Fairlane could not make this page; its log says why")
}

// filterProblem sets apart the errors that a visitor can mend on the page itself.
func filterProblem(err error) (*wire.Problem, error) {
	if problem, ok := errors.AsType[*wire.Problem](err); ok && len(problem.Errors) > 0 &&
		!slices.Contains([]string{"tenant", "name"}, problem.Errors[0].Field) {
		return problem, nil
	}
	return nil, err
}

func notFound(*visit) error { return refusal(http.StatusNotFound, "there is no such page") }

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// May reports whether the caller has a role in the page's tenant.
func (v *visit) May(role wire.Role) bool { return v.Caller.Role(v.Tenant).Covers(role) }

// Home is the path of the page's pool or tenant.
func (v *visit) Home() string {
	if v.Pool != "" {
		return "/pools/" + v.Pool
	}
	return "/tenants/" + v.Tenant
}

func (v *visit) triggerHome() string { return v.Home() + "/triggers/" + v.Trigger }

// Query is a parameter of the page's address.
func (v *visit) Query(name string) string { return strings.TrimSpace(v.r.URL.Query().Get(name)) }

// With is the first page of this address with one parameter changed.
func (v *visit) With(name, value string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	query.Del("done")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return strings.TrimSuffix(v.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}

func (v *visit) paging() client.Page { return client.Page{Cursor: v.Query("cursor"), Limit: pageSize} }

// lookback is how far back a report looks, and how far it could.
type lookback struct {
	Chosen  string
	Choices []string
	period  client.Period
}

func (v *visit) lookback(usual string, choices ...string) lookback {
	l := lookback{Chosen: usual, Choices: choices}
	if slices.Contains(choices, v.Query("last")) {
		l.Chosen = v.Query("last")
	}
	length, _ := span.Parse(l.Chosen) // one of our own
	l.period.From = v.Now.Add(-length.Std())
	return l
}
