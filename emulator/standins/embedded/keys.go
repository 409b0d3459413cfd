package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// A key is the id of its table or index, and then each part in a form whose
// bytes sort as its values do and that is never the prefix of another. Integers
// are big-endian with the sign flipped, and times are such seconds and then
// nanoseconds. Strings end in 00 01 and spell a zero byte 00 FF. A descending
// part has every bit inverted.
const (
	idBytes   = 2
	timeBytes = 12
	signBit   = 1 << 63
)

var errTruncated = errors.New("stored bytes end too soon")

// keyspace is the keys of one table or index.
type keyspace struct {
	id      uint16
	columns []table.Column
	// positions holds the place of each column in the primary key.
	positions []int
}

// appendKey encodes a whole or partial key, given in the keyspace's own order.
func (k *keyspace) appendKey(out []byte, parts []table.KeyPart) []byte {
	out = binary.BigEndian.AppendUint16(out, k.id)
	for i := range parts {
		out = appendPart(out, &k.columns[i], &parts[i])
	}
	return out
}

// encode adds the key of a write, given in primary key order, to the batch.
func (k *keyspace) encode(b *batch, parts []table.KeyPart, remove bool) write {
	start := len(b.data)
	b.data = binary.BigEndian.AppendUint16(b.data, k.id)
	for i, at := range k.positions {
		column := &k.columns[i]
		if column.Commit && !remove {
			b.commitTimes = append(b.commitTimes, commitTimePlace{at: len(b.data), desc: column.Desc})
		}
		b.data = appendPart(b.data, column, &parts[at])
	}
	return write{start: start, split: len(b.data), end: len(b.data), delete: remove}
}

// bounds turns a range into the bytes [lower, upper).
func (k *keyspace) bounds(keyRange table.Range) (lower, upper []byte, err error) {
	start, end, err := keyRange.Bounds()
	if err != nil {
		return nil, nil, err
	}
	if lower, err = k.boundary(start.Key, !start.Inclusive); err != nil {
		return nil, nil, err
	}
	upper, err = k.boundary(end.Key, end.Inclusive)
	return lower, upper, err
}

// boundary returns the first key that begins with prefix or, with past, the first key after all that do.
func (k *keyspace) boundary(prefix table.Key, past bool) ([]byte, error) {
	parts, err := table.AppendKeyParts(make([]table.KeyPart, 0, 8), k.columns, prefix)
	if err != nil {
		return nil, err
	}
	key := k.appendKey(make([]byte, 0, 64), parts)
	if past {
		for key[len(key)-1] == 0xff {
			key = key[:len(key)-1]
		}
		key[len(key)-1]++
	}
	return key, nil
}

func appendPart(out []byte, column *table.Column, part *table.KeyPart) []byte {
	start := len(out)
	switch column.Kind {
	case table.String:
		out = append(append(out, strings.ReplaceAll(part.String, "\x00", "\x00\xff")...), 0x00, 0x01)
	case table.Time:
		out = appendFixedTime(out, part.Time)
	default:
		out = binary.BigEndian.AppendUint64(out, uint64(part.Int)^signBit)
	}
	if column.Desc {
		invert(out[start:])
	}
	return out
}

func appendFixedTime(out []byte, t time.Time) []byte {
	out = binary.BigEndian.AppendUint64(out, uint64(t.Unix())^signBit)
	return binary.BigEndian.AppendUint32(out, uint32(t.Nanosecond()))
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}

// setCommitTime writes the commit timestamp into every place that waits for it.
func (b *batch) setCommitTime(t time.Time) {
	for _, s := range b.commitTimes {
		if field := appendFixedTime(b.data[s.at:s.at], t); s.desc {
			invert(field)
		}
	}
}

// decode sets the key fields of row.
func (k *keyspace) decode(row table.Row, fields []field, key string) error {
	in := input{rest: key[idBytes:]}
	for i, at := range k.positions {
		f, desc := &fields[at], k.columns[i].Desc
		switch pointer := f.Pointer(row); f.Kind {
		case table.String:
			*(*string)(pointer) = in.keyString(desc)
		case table.Time:
			seconds, nanos := in.fixed(8, desc)^signBit, in.fixed(4, desc)
			*(*time.Time)(pointer) = time.Unix(int64(seconds), int64(nanos)).UTC()
		default:
			in.check(f.storeInt(pointer, int64(in.fixed(8, desc)^signBit)))
		}
	}
	return in.err
}

func (in *input) keyString(desc bool) string {
	terminator := "\x00\x01"
	if desc {
		terminator = "\xff\xfe"
	}
	text, rest, ok := strings.Cut(in.rest, terminator)
	if !ok {
		in.check(errTruncated)
	}
	in.rest = rest
	if desc {
		text = string(invertedCopy(text))
	}
	return strings.ReplaceAll(text, "\x00\xff", "\x00")
}

func invertedCopy(text string) []byte {
	data := []byte(text)
	invert(data)
	return data
}

// scanRange visits the entries of a range until visit has accepted its limit.
func (k *keyspace) scanRange(from source, keyRange table.Range, visit func(entry) (accepted bool)) error {
	lower, upper, err := k.bounds(keyRange)
	if err != nil || bytes.Compare(lower, upper) >= 0 {
		return err
	}
	count := 0
	return from.scan(lower, upper, func(e entry) bool {
		if visit(e) {
			count++
		}
		return keyRange.Limit == 0 || count < keyRange.Limit
	})
}
