package table

import (
	"context"
	"errors"
	"fmt"
)

// Spanner's limits on one commit. Every driver enforces them.
const (
	MaxMutations   = 80_000
	MaxCommitBytes = 100 << 20
)

var (
	// ErrTooLarge is in the chain of an Update that passes a limit. Trying it
	// again unchanged cannot help.
	ErrTooLarge = errors.New("the commit is too large")
	// ErrTooManyMutations is returned by an Update that passes [MaxMutations].
	ErrTooManyMutations = fmt.Errorf("%w: more than 80,000 mutations", ErrTooLarge)
	// ErrTooManyBytes is returned by an Update that passes [MaxCommitBytes].
	ErrTooManyBytes = fmt.Errorf("%w: more than 100 MiB", ErrTooLarge)
)

// CommitSize is how much a transaction has written so far.
type CommitSize struct{ mutations, bytes int }

// Add counts a write that a driver has encoded in the given number of bytes, and fails once the commit is
// past a limit.
func (s *CommitSize) Add(write RowWrite, bytes int) error {
	s.mutations, s.bytes = s.mutations+write.Mutations(), s.bytes+bytes
	switch {
	case s.mutations > MaxMutations:
		return ErrTooManyMutations
	case s.bytes > MaxCommitBytes:
		return ErrTooManyBytes
	default:
		return nil
	}
}

// StepSize scales down the commits of work that goes in steps, after a step was
// too large or too slow. It counts halvings, so the zero value is full size.
type StepSize int

// SmallestStep brings a step of 1,024 rows down to one.
const SmallestStep StepSize = 10

// Of returns how many rows to take in a step that takes full of them at full size.
func (s StepSize) Of(full int) int { return max(full>>s, 1) }

// ShrinkAfter returns half the size if err says that a step was too large or ran
// out of time. After any other error, or at [SmallestStep], it returns s and false.
func (s StepSize) ShrinkAfter(err error) (next StepSize, shrunk bool) {
	if s < SmallestStep && (errors.Is(err, ErrTooLarge) || errors.Is(err, context.DeadlineExceeded)) {
		return s + 1, true
	}
	return s, false
}
