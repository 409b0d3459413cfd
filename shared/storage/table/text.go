package table

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

// ValidUTF8 is the form in which every driver stores a string. Spanner takes only
// UTF-8, and one stray byte must not fail the other rows of a commit.
func ValidUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, string(utf8.RuneError))
}

// EncodeJSON returns the text of a JSON column in row, or "" if it is nil.
func (c *Column) EncodeJSON(row Row) (string, error) {
	field := c.Field(row)
	switch field.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if field.IsNil() {
			return "", nil
		}
	default:
	}
	text, err := json.Marshal(field.Addr().Interface())
	return ValidUTF8(string(text)), err
}

// DecodeJSON sets a JSON column in a new row from its text.
func (c *Column) DecodeJSON(row Row, text string) error {
	if text == "" {
		return nil
	}
	return json.Unmarshal([]byte(text), c.Field(row).Addr().Interface())
}
