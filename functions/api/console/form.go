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
	// Submit labels its button. Count, if set, labels one that makes a dry run.
	Submit, Count string
	Danger        bool
	Back, Tab     string
	Sections      []section
	// Values starts as what is stored, and after a POST is what was typed.
	Values values
	// Token goes to the browser and comes back: a version, or an idempotency key.
	Token string
	// Coming, if set, previews the schedule in Values.
	Coming *coming

	// Outcome is a dry run's. Problem and Errors are a refusal's.
	Outcome, Problem string
	Errors           values

	// submit returns where to go next, or "" to stay on the form.
	submit func(submission) (string, error)
}

type section struct {
	Title string
	// Folded sections open when they are asked to, or hold an error.
	Folded bool
	Fields []field
}

// submission is a form as it came back.
type submission struct {
	// edits is a merge patch against the form's first Values.
	edits  json.RawMessage
	values values
	reason string
	token  string
	dryRun bool
}

// reasonField is the one field that never goes into a submission's edits.
var reasonField = field{Name: "reason", Label: "Reason", Help: "Kept in the audit log.", Wide: true}

func (f *form) fields() (all []field) {
	for _, s := range f.Sections {
		all = append(all, s.Fields...)
	}
	return all
}

// fill shows a resource in the form's fields.
func (f *form) fill(resource any) error {
	text, err := json.Marshal(resource)
	stored := flatten(text)
	f.Values = values{}
	for _, field := range f.fields() {
		f.Values[field.Name] = field.show(stored)
	}
	return err
}

// typedIn reads what a browser posted. Fields that their switch hides are empty.
func typedIn(fields []field, posted url.Values) values {
	typed, chosen := values{}, []string{""}
	for _, f := range fields {
		if f.Kind == switchKind {
			chosen = append(chosen, posted.Get(f.Name))
		}
		if slices.Contains(chosen, f.Only) {
			typed[f.Name] = f.clean(posted.Get(f.Name))
		}
	}
	return typed
}

func (f *form) receive(posted url.Values, now time.Time) (next string, err error) {
	shown := f.Values
	f.Values, f.Token = typedIn(f.fields(), posted), posted.Get("token")
	patch, err := edits(f.fields(), shown, f.Values, now)
	if err != nil {
		return "", err
	}
	delete(patch, reasonField.Name)
	s := submission{values: f.Values, reason: f.Values[reasonField.Name], token: f.Token, dryRun: posted.Has("dry_run")}
	if s.edits, err = wire.Encode(patch); err != nil {
		return "", err
	}
	return f.submit(s)
}

// blame puts each of a refusal's messages beside the field that it names.
func (f *form) blame(problem *wire.Problem) {
	f.Problem, f.Errors = problem.Detail, values{}
	for _, e := range problem.Errors {
		for _, field := range f.fields() {
			if strings.HasPrefix(e.Field+".", field.Name+".") && field.Kind != switchKind {
				f.Errors[field.Name] = e.Message
			}
		}
	}
}

// Opens reports whether a section is shown unfolded.
func (f *form) Opens(s section) bool {
	return !s.Folded || slices.ContainsFunc(s.Fields, func(field field) bool { return f.Errors[field.Name] != "" })
}

// input is a field as it is to be shown.
type input struct {
	field
	Value, Error string
	Focus        bool
}

// Input gives the focus to one field that is at fault.
func (f *form) Input(field field) input {
	faulty := slices.Sorted(maps.Keys(f.Errors))
	return input{field, f.Values[field.Name], f.Errors[field.Name], len(faulty) > 0 && faulty[0] == field.Name}
}

func serveForm(prepare func(*visit) (*form, error)) func(*visit) error {
	return func(v *visit) error {
		f, err := prepare(v)
		if err != nil {
			return err
		}
		f.Token = cmp.Or(f.Token, rand.Text())
		p := page{Template: "form", Title: f.Title, Tab: f.Tab, Data: f}
		if v.r.Method == http.MethodPost {
			if next, err := f.receive(v.posted, v.Now); err != nil {
				problem := problemOf(v.ctx, err)
				f.blame(problem)
				p.Status = problem.Status
			} else if next != "" {
				return v.redirect(next)
			}
		}
		if f.Coming != nil {
			*f.Coming = previewOf(v, f.Values)
		}
		return v.render(p)
	}
}

// offer refuses to show a form that the API would refuse to take from the caller.
func (v *visit) offer(role wire.Role) error {
	if err := v.Caller.Require(v.Tenant, role); err != nil {
		return refusal(http.StatusForbidden, err.Error())
	}
	if v.Tenant == "" {
		return nil
	}
	_, err := v.api.Tenant(v.ctx, v.Tenant)
	return err
}
