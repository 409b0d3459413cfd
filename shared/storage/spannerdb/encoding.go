package spannerdb

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

func spannerKey(columns []table.Column, parts []table.KeyPart) spanner.Key {
	key := make(spanner.Key, len(parts))
	for i, part := range parts {
		// Looking up a string that no key can hold finds nothing, not an error.
		part.String = table.ValidUTF8(part.String)
		key[i] = part.Value(columns[i].Kind)
	}
	return key
}

// mapKey turns a key into a string that is equal for equal keys, whatever their Go types and time zones.
func mapKey(parts []table.KeyPart) string {
	var id []byte
	for _, part := range parts {
		for _, n := range [...]int64{part.Int, part.Time.Unix(), int64(part.Time.Nanosecond()), int64(len(part.String))} {
			id = append(strconv.AppendInt(id, n, 36), ' ')
		}
		id = append(id, part.String...)
	}
	return string(id)
}

func keyRange(columns []table.Column, rowRange table.Range) (spanner.KeyRange, error) {
	span, err := spanOf(columns, rowRange)
	return span.keyRange(), err
}

// encodeRow returns values that share no memory with the row.
func encodeRow(schema *table.Schema, row table.Row) ([]any, error) {
	values := make([]any, len(schema.Columns))
	for i := range schema.Columns {
		column := &schema.Columns[i]
		var err error
		switch field := column.Field(row); {
		case column.Commit:
			values[i] = spanner.CommitTimestamp
		case column.Kind == table.Time && i < schema.KeyColumns:
			values[i] = field.Interface()
		case column.Kind == table.JSON:
			var text string
			text, err = column.EncodeJSON(row)
			values[i] = spanner.NullString{StringVal: text, Valid: text != ""}
		case column.Len > 0:
			values[i], err = encodeArray(column.Kind, field)
		default:
			values[i], err = encodeScalar(column.Kind, field)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	return values, nil
}

func encodeScalar(kind table.Kind, field reflect.Value) (any, error) {
	switch kind {
	case table.Int:
		if field.CanUint() {
			return int64(field.Uint()), nil
		}
		return field.Int(), nil
	case table.Float:
		return field.Float(), nil
	case table.Bool:
		return field.Bool(), nil
	case table.Time:
		t, _ := reflect.TypeAssert[time.Time](field)
		return spanner.NullTime{Time: t, Valid: !t.IsZero()}, table.CheckTime(t)
	case table.Bytes:
		return slices.Clone(field.Bytes()), nil
	default:
		return table.ValidUTF8(field.String()), nil
	}
}

// encodeArray returns a slice of whatever type encodeScalar gives the elements.
func encodeArray(kind table.Kind, field reflect.Value) (any, error) {
	var list reflect.Value
	for i := range field.Len() {
		element, err := encodeScalar(kind, field.Index(i))
		if err != nil {
			return nil, err
		}
		if i == 0 {
			list = reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(element)), field.Len(), field.Len())
		}
		list.Index(i).Set(reflect.ValueOf(element))
	}
	return list.Interface(), nil
}

// decodeRow decodes the leading columns that were read. It returns the row even with an error, so that the
// caller can name its key.
func decodeRow(schema *table.Schema, stored *spanner.Row) (table.Row, error) {
	row := schema.New()
	for i := range stored.Size() {
		column := &schema.Columns[i]
		if err := decodeColumn(column, row, stored.ColumnValue(i)); err != nil {
			return row, fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	return row, nil
}

func decodeColumn(column *table.Column, row table.Row, value *structpb.Value) error {
	switch {
	case column.Kind == table.JSON:
		return column.DecodeJSON(row, value.GetStringValue())
	case column.Len == 0:
		return decodeScalar(column.Kind, column.Field(row), value)
	}
	elements := value.GetListValue().GetValues()
	if len(elements) > column.Len {
		return fmt.Errorf("%d elements do not fit a %v", len(elements), column.Type)
	}
	for i, element := range elements {
		if err := decodeScalar(column.Kind, column.Field(row).Index(i), element); err != nil {
			return err
		}
	}
	return nil
}

// decodeScalar leaves the field zero for NULL. On the wire, all but booleans
// and finite floats are strings.
func decodeScalar(kind table.Kind, field reflect.Value, value *structpb.Value) (err error) {
	if _, null := value.GetKind().(*structpb.Value_NullValue); null {
		return nil
	}
	switch text := value.GetStringValue(); kind {
	case table.Int:
		err = decodeInt(field, text)
	case table.Float:
		number := value.GetNumberValue()
		if text != "" {
			number, err = strconv.ParseFloat(text, 64)
		}
		field.SetFloat(number)
	case table.Bool:
		field.SetBool(value.GetBoolValue())
	case table.Time:
		var t time.Time
		t, err = time.Parse(time.RFC3339Nano, text)
		field.Set(reflect.ValueOf(t.UTC()))
	case table.Bytes:
		var data []byte
		data, err = base64.StdEncoding.DecodeString(text)
		field.SetBytes(data)
	default:
		field.SetString(text)
	}
	return err
}

func decodeInt(field reflect.Value, text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return err
	case field.CanInt() && !field.OverflowInt(n):
		field.SetInt(n)
	case field.CanUint() && !field.OverflowUint(uint64(n)):
		field.SetUint(uint64(n))
	default:
		return fmt.Errorf("%d does not fit a %v", n, field.Type())
	}
	return nil
}
