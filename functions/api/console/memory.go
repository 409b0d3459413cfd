package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
)

const (
	// maxForm holds a target's largest body, percent-encoded.
	maxForm = 4 << 20
	// maxSignIn bounds a form that anyone may send.
	maxSignIn = 16 << 10
	// maxQuery bounds what links on a page repeat.
	maxQuery = 8 << 10

	// pageCopies is how many times a page pays for each call of the API, whose
	// reply it decodes and renders.
	pageCopies = 2
	// formCopies is a form as it is read, parsed, sent on, and shown again with
	// every character escaped. It too is paid pageCopies times.
	formCopies = 10
)

// withinBudget has a signed-in caller's page, and its form, spend the API's memory.
func (s *server) withinBudget(show func(*visit) error) func(*visit) error {
	return func(v *visit) (err error) {
		v.ctx, v.hold = s.Budget.Open(v.ctx, v.Caller.Payer(v.Tenant), pageCopies)
		defer v.hold.Close()
		if v.r.Method == http.MethodPost {
			if v.posted, err = readForm(v); err != nil {
				return err
			}
		}
		return show(v)
	}
}

func readForm(v *visit) (url.Values, error) {
	body, err := budget.ReadBody(v.ctx, v.w, v.r, maxForm, formCopies)
	var form url.Values
	if err == nil {
		form, err = url.ParseQuery(string(body))
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("the form is larger than %d MiB", maxForm>>20))
	case errors.Is(err, budget.ErrSpent):
		return nil, refusal(http.StatusTooManyRequests, err.Error())
	case err != nil:
		return nil, refusal(http.StatusBadRequest, "the form could not be read: "+err.Error())
	}
	return form, nil
}
