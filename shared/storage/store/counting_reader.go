package store

import (
	"errors"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// ErrTooManyRows is what a Meter answers once it has reached its limit.
var ErrTooManyRows = errors.New("there are more rows than one request may read")

// CountingReader is a reader that counts the rows that it passes on.
type CountingReader struct {
	table.Reader
	Rows int
	// Limit, if set, is the count at which further reads are refused.
	Limit int
}

func (m *CountingReader) spent() bool { return m.Limit > 0 && m.Rows >= m.Limit }

// ReadRows implements table.Reader. A key counts whether it has a row or not.
func (m *CountingReader) ReadRows(s *table.Schema, keys []table.Key) ([]table.Row, error) {
	if m.spent() {
		return nil, ErrTooManyRows
	}
	m.Rows += len(keys)
	return m.Reader.ReadRows(s, keys)
}

// ReadRanges implements table.Reader.
func (m *CountingReader) ReadRanges(s *table.Schema, ranges []table.Range) ([][]table.Row, error) {
	if m.spent() {
		return nil, ErrTooManyRows
	}
	each, err := m.Reader.ReadRanges(s, ranges)
	for _, rows := range each {
		m.Rows += len(rows)
	}
	return each, err
}

// ReadIndex implements table.Reader.
func (m *CountingReader) ReadIndex(index *table.IndexSchema, span table.Range) ([]table.Key, error) {
	if m.spent() {
		return nil, ErrTooManyRows
	}
	keys, err := m.Reader.ReadIndex(index, span)
	m.Rows += len(keys)
	return keys, err
}
