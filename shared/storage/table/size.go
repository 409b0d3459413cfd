package table

import (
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

// Add counts a change that a driver has encoded in the given number of bytes,
// and fails once the commit is past a limit.
func (s *CommitSize) Add(change Change, bytes int) error {
	s.mutations, s.bytes = s.mutations+change.Mutations(), s.bytes+bytes
	switch {
	case s.mutations > MaxMutations:
		return ErrTooManyMutations
	case s.bytes > MaxCommitBytes:
		return ErrTooManyBytes
	default:
		return nil
	}
}
