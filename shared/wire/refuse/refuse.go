// Package refuse describes why a well-formed request is turned down. Bad input
// is package invalid's.
package refuse

import "fmt"

// Kind sorts refusals by what the caller can do about them.
type Kind int

// The kinds of refusal.
const (
	Unauthenticated Kind = iota + 1 // the caller is unknown
	Forbidden                       // the caller's role is too low
	Missing                         // there is no such thing
	Conflicting                     // the present state does not allow it
	Stale                           // it changed since the caller read it
	TooMany                         // the request alone passes a ceiling
	Busy                            // it may succeed later
	Unavailable                     // the service is not ready
)

// Error is a refusal.
type Error struct {
	Kind    Kind
	Message string
	// Count and Limit are set when a quota is the cause.
	Count, Limit int64
}

func (e *Error) Error() string { return e.Message }

// As makes a refusal of the given kind.
func As(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// NotFound says that there is no thing of that name.
func NotFound(thing, name string) error { return As(Missing, "there is no %s %q", thing, name) }

// OverQuota says that a request would pass a quota. what names the things that
// are counted, such as "jobs for later", and quota is its field, such as "later".
func OverQuota(kind Kind, what, quota string, count, limit int64) error {
	return &Error{
		Kind: kind, Count: count, Limit: limit,
		Message: fmt.Sprintf("that would be %d %s, and the limit is %d (quotas.%s)", count, what, limit, quota),
	}
}
