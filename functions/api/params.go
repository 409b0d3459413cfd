package api

import (
	"net/http"

	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// The parts of requests and replies that routes share. huma sees only exported
// fields, so the types that are embedded have exported names.

// InPool is a path under poolPath.
type InPool struct {
	Pool string `path:"pool"`
}

// InTenant is a path under tenantPath.
type InTenant struct {
	Tenant string `path:"tenant"`
}

// InTrigger is a path under triggerPath.
type InTrigger struct {
	InTenant
	Name string `path:"name"`
}

// ByID is a path to one of a tenant's jobs, batches or keys.
type ByID struct {
	InTenant
	ID string `path:"id"`
}

// QueryReason is the reason for a write whose body, if any, is the resource.
type QueryReason struct {
	Reason string `query:"reason" maxLength:"1000" doc:"Kept in the audit log."`
}

// BodyReason is the optional body of an action.
type BodyReason struct {
	Body *wire.Why
}

func (b BodyReason) reason() string { return orZero(b.Body).Reason }

// Idempotent makes a repeat of a request return what the first one made.
type Idempotent struct {
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" pattern:"^[ -~]*$" patternDescription:"printable ASCII" doc:"Remembered for 24 hours."`
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}

// reply is a body with the route's usual status.
type reply[T any] struct{ Body T }

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }

// written is a body whose status depends on what the request did.
type written[T any] struct {
	Status int
	Body   T
}

func saved[T any](body T, effect wire.Effect, err error) (*written[T], error) {
	return &written[T]{statusOf(effect), body}, err
}

func statusOf(effect wire.Effect) int {
	if effect == wire.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// empty is a request or a reply with nothing in it.
type empty struct{}
