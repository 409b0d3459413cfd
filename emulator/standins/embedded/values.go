package embedded

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// field reads and writes one column directly in its row's memory. A stored value is its fields back to back,
// with no names or tags. One that ends early was written before the later columns were added.
type field struct {
	table.Column
	// count is 1 or the length of an array, and size that of one element.
	count, size uintptr
	signed      bool
}

func newField(column table.Column) field {
	element := column.Type
	if column.Len > 0 {
		element = element.Elem()
	}
	return field{
		Column: column,
		count:  uintptr(max(column.Len, 1)),
		size:   element.Size(),
		signed: reflect.Zero(element).CanInt(),
	}
}

func encodeValue(b *batch, fields []field, row table.Row) error {
	base := reflect.ValueOf(row).UnsafePointer()
	for i := range fields {
		f := &fields[i]
		for n := range f.count {
			if err := f.encode(b, row, unsafe.Add(base, f.Offset+n*f.size)); err != nil {
				return fmt.Errorf("column %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func (f *field) encode(b *batch, row table.Row, p unsafe.Pointer) (err error) {
	switch f.Kind {
	case table.String:
		b.data = appendText(b.data, table.ValidUTF8(*(*string)(p)))
	case table.Int:
		b.data = binary.AppendVarint(b.data, f.loadInt(p))
	case table.Float:
		b.data = binary.BigEndian.AppendUint64(b.data, math.Float64bits(*(*float64)(p)))
	case table.Bool:
		b.data = append(b.data, *(*byte)(p))
	case table.Time:
		err = f.encodeTime(b, *(*time.Time)(p))
	case table.Bytes:
		// The length is one more than the data's, to tell empty from nil.
		if data := *(*[]byte)(p); data == nil {
			b.data = append(b.data, 0)
		} else {
			b.data = append(binary.AppendUvarint(b.data, uint64(len(data))+1), data...)
		}
	case table.JSON:
		var text string
		text, err = f.EncodeJSON(row)
		b.data = appendText(b.data, text)
	}
	return err
}

func (f *field) encodeTime(b *batch, t time.Time) error {
	switch {
	case f.Commit:
		b.commitTimes = append(b.commitTimes, commitTimePlace{at: len(b.data) + 1})
		b.data = append(append(b.data, 1), make([]byte, timeBytes)...)
	case t.IsZero():
		b.data = append(b.data, 0)
	default:
		b.data = appendFixedTime(append(b.data, 1), t)
		return table.CheckTime(t)
	}
	return nil
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// decodeValue sets the fields of a new row. Without withJSON it passes over
// the JSON columns, which cost the most.
func decodeValue(row table.Row, fields []field, value string, withJSON bool) error {
	base := reflect.ValueOf(row).UnsafePointer()
	in := input{rest: value}
	for i := 0; i < len(fields) && in.rest != ""; i++ {
		f := &fields[i]
		if f.Kind != table.JSON {
			for n := range f.count {
				f.decode(&in, unsafe.Add(base, f.Offset+n*f.size))
			}
		} else if text := in.take(in.uvarint()); withJSON {
			in.check(f.DecodeJSON(row, text))
		}
		if in.err != nil {
			return fmt.Errorf("column %s: %w", f.Name, in.err)
		}
	}
	return nil
}

func (f *field) decode(in *input, p unsafe.Pointer) {
	switch f.Kind {
	case table.Int:
		zigzag := in.uvarint()
		in.check(f.storeInt(p, int64(zigzag>>1)^-int64(zigzag&1)))
	case table.Float:
		*(*float64)(p) = math.Float64frombits(in.fixed(8, false))
	case table.Bool:
		*(*bool)(p) = in.uvarint() != 0
	case table.Time:
		if in.uvarint() != 0 {
			seconds, nanos := in.fixed(8, false)^signBit, in.fixed(4, false)
			*(*time.Time)(p) = time.Unix(int64(seconds), int64(nanos)).UTC()
		}
	case table.Bytes:
		if length := in.uvarint(); length > 0 {
			*(*[]byte)(p) = []byte(in.take(length - 1))
		}
	default:
		*(*string)(p) = in.take(in.uvarint())
	}
}

func (f *field) loadInt(p unsafe.Pointer) int64 {
	var bits uint64
	switch f.size {
	case 1:
		bits = uint64(*(*uint8)(p))
	case 2:
		bits = uint64(*(*uint16)(p))
	case 4:
		bits = uint64(*(*uint32)(p))
	default:
		return *(*int64)(p)
	}
	if unused := 64 - 8*f.size; f.signed {
		return int64(bits<<unused) >> unused
	}
	return int64(bits)
}

func (f *field) storeInt(p unsafe.Pointer, n int64) error {
	switch f.size {
	case 1:
		*(*uint8)(p) = uint8(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	case 4:
		*(*uint32)(p) = uint32(n)
	default:
		*(*int64)(p) = n
	}
	if f.loadInt(p) != n {
		return fmt.Errorf("%d does not fit a %v", n, f.Type)
	}
	return nil
}

// input consumes stored bytes and keeps the first error.
type input struct {
	rest string
	err  error
}

func (in *input) check(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *input) take(n uint64) string {
	if n > uint64(len(in.rest)) {
		in.check(errTruncated)
		return ""
	}
	taken := in.rest[:n]
	in.rest = in.rest[n:]
	return taken
}

func (in *input) uvarint() uint64 {
	value, n := binary.Uvarint([]byte(in.rest[:min(len(in.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		in.check(errTruncated)
		return 0
	}
	in.rest = in.rest[n:]
	return value
}

// fixed reads a big-endian number of n bytes.
func (in *input) fixed(n uint64, inverted bool) uint64 {
	var value uint64
	for _, b := range []byte(in.take(n)) {
		if inverted {
			b = ^b
		}
		value = value<<8 | uint64(b)
	}
	return value
}
