// Package invalid describes bad input in a way that names the field at fault.
package invalid

import (
	"errors"
	"fmt"
)

// Error says what is wrong with one field. Field is a dotted path in the
// input's own spelling, such as "target.http.url".
type Error struct {
	Field   string
	Problem string
}

func (e *Error) Error() string { return e.Field + ": " + e.Problem }

// Field reports a problem with the named field.
func Field(field, format string, args ...any) error {
	return &Error{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Within prefixes the field of err with its parent. Other errors, and nil,
// pass through.
func Within(parent string, err error) error {
	if inner, ok := errors.AsType[*Error](err); ok {
		if inner.Field == "" {
			return &Error{Field: parent, Problem: inner.Problem}
		}
		return &Error{Field: parent + "." + inner.Field, Problem: inner.Problem}
	}
	return err
}
