package wire

import (
	"reflect"
	"strings"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

// ValueKind says how a person types a field's value.
type ValueKind int

// The kinds.
const (
	TextValue ValueKind = iota
	IntegerValue
	BooleanValue
	DurationValue
)

// TaggedField describes a field of TriggerSpec to the command line or the console.
type TaggedField struct {
	// Name is the field's name in JSON, and Help the text of its tag.
	Name, Help string
	Kind       ValueKind
	// Options are the values that it may have, if there is a list of them.
	Options []string
}

// TaggedTriggerFields returns the fields of TriggerSpec that have a tag, "flag" or "form".
func TaggedTriggerFields(tag string) (fields []TaggedField) {
	for f := range reflect.TypeFor[TriggerSpec]().Fields() {
		if help, ok := f.Tag.Lookup(tag); ok {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			options := strings.Fields(strings.ReplaceAll(f.Tag.Get("enum"), ",", " "))
			fields = append(fields, TaggedField{Name: name, Help: help, Kind: valueKinds[f.Type], Options: options})
		}
	}
	return fields
}

// valueKinds holds the types that are not typed as text.
var valueKinds = map[reflect.Type]ValueKind{
	reflect.TypeFor[int](): IntegerValue, reflect.TypeFor[span.Duration](): DurationValue,
	reflect.TypeFor[bool](): BooleanValue, reflect.TypeFor[*bool](): BooleanValue,
}
