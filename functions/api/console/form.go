package console

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// form is a page that changes something. GET shows it, and POST submits it.
type form struct {
	Title, Intro string
	// Submit is the label of its button. DryRun, if set, is the label of a second one that changes
	// nothing.
	Submit, DryRun string
	Danger         bool
	Back, Tab      string
	Sections       []section
	// Values starts as what is stored, and after a POST is what was typed.
	Values values
	// Token is a hidden field that comes back with the form: the version that was shown, or an idempotency
	// key.
	Token string
	// Upcoming, if set, previews the schedule in Values.
	Upcoming *upcoming

	// Outcome is the result of a dry run. After a refusal, Problem is its message and Errors has one for
	// each invalid field.
	Outcome, Problem string
	Errors           values

	// submit returns where to go next, or "" to stay on the form.
	submit func(submission) (string, error)
}

type section struct {
	Title string
	// Folded sections are closed until the user opens them, or a field in them has an error.
	Folded bool
	Fields []field
}

// submission is a form as it came back.
type submission struct {
	// patch is a merge patch of the fields that the user changed, without the reason.
	patch  json.RawMessage
	values values
	reason string
	token  string
	dryRun bool
}

var reasonField = field{Name: "reason", Label: "Reason", Help: "Kept in the audit log.", Wide: true}

func (f *form) fields() (all []field) {
	for _, s := range f.Sections {
		all = append(all, s.Fields...)
	}
	return all
}

// fill shows a resource in the form's fields.
func (f *form) fill(resource any) {
	stored := flatten(resource)
	f.Values = values{}
	for _, field := range f.fields() {
		f.Values[field.Name] = field.format(stored)
	}
}

// postedValues reads what a browser posted. It leaves out the fields of a switch's other options.
func postedValues(fields []field, posted url.Values) values {
	typed, chosen := values{}, []string{""}
	for _, f := range fields {
		if f.Kind == switchKind {
			chosen = append(chosen, posted.Get(f.Name))
		}
		if slices.Contains(chosen, f.Only) {
			typed[f.Name] = f.normalise(posted.Get(f.Name))
		}
	}
	return typed
}

// receive submits what was posted, and keeps it in Values in case the form is shown again.
func (f *form) receive(posted url.Values, now time.Time) (next string, err error) {
	shown := f.Values
	f.Values, f.Token = postedValues(f.fields(), posted), posted.Get("token")
	patch, err := changedFields(f.fields(), shown, f.Values, now)
	if err != nil {
		return "", err
	}
	delete(patch, reasonField.Name)
	s := submission{values: f.Values, reason: f.Values[reasonField.Name], token: f.Token, dryRun: posted.Has("dry_run")}
	if s.patch, err = wire.Encode(patch); err != nil {
		return "", err
	}
	return f.submit(s)
}

// showRefusal puts each of a refusal's messages beside the field that it names.
func (f *form) showRefusal(refusal *wire.Problem) {
	f.Problem, f.Errors = refusal.Detail, values{}
	for _, e := range refusal.Errors {
		for _, field := range f.fields() {
			if strings.HasPrefix(e.Field+".", field.Name+".") && field.Kind != switchKind {
				f.Errors[field.Name] = e.Message
			}
		}
	}
}

// IsOpen reports whether a section is shown unfolded.
func (f *form) IsOpen(s section) bool {
	return !s.Folded || slices.ContainsFunc(s.Fields, func(field field) bool { return f.Errors[field.Name] != "" })
}

// input is a field as it is to be shown.
type input struct {
	field
	Value, Error string
	Focus        bool
}

// Input prepares a field for its template. Of the invalid fields, the first by name gets the focus.
func (f *form) Input(field field) input {
	invalidNames := slices.Sorted(maps.Keys(f.Errors))
	return input{field, f.Values[field.Name], f.Errors[field.Name], len(invalidNames) > 0 && invalidNames[0] == field.Name}
}

// serveForm makes a page of a form. prepare runs for both GET and POST, so a POST is compared with
// what is stored at that time.
func serveForm(prepare func(*request) (*form, error)) func(*request) error {
	return func(req *request) error {
		f, err := prepare(req)
		if err != nil {
			return err
		}
		f.Token = cmp.Or(f.Token, rand.Text())
		p := page{Template: "form", Title: f.Title, Tab: f.Tab, Data: f}
		if req.r.Method == http.MethodPost {
			if next, err := f.receive(req.posted, req.Now); err != nil {
				refusal := problemOf(req.ctx, err)
				f.showRefusal(refusal)
				p.Status = refusal.Status
			} else if next != "" {
				return req.redirect(next)
			}
		}
		if f.Upcoming != nil {
			*f.Upcoming = previewOf(req, f.Values)
		}
		return req.render(p)
	}
}

// requireRole refuses to show a form that the user could not submit, for lack of the role or because
// the tenant does not exist.
func (req *request) requireRole(role wire.Role) error {
	if err := req.Caller.Require(req.Tenant, role); err != nil {
		return err
	}
	if req.Tenant == "" {
		return nil
	}
	_, err := req.api.Tenant(req.ctx, req.Tenant)
	return err
}
