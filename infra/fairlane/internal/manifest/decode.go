package manifest

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fairlane-scheduler/fairlane/shared/invalid"
)

// place is a field of the item (a pool, tenant, trigger or job) that is being read.
type place struct {
	*Source
	field string
	line  int
}

func (p place) child(field string, n *yaml.Node) place { return place{p.Source, field, n.Line} }

// refuse reports a problem, and marks the field so that later checks skip it.
func (r *reader) refuse(at place, format string, args ...any) {
	at.fields = append(at.fields, sourceField{path: at.field, line: at.line, refused: true})
	r.addAt(at.Source, invalid.Field(at.field, format, args...))
}

// decode reads a document into a type with JSON tags. The type, not YAML's
// guess, says what a scalar is: "1.10" and "no" stay text where text is wanted.
// The libraries' own decoders cannot give each problem its line and field: encoding/json,
// for one, stops at the first bad duration and does not say where it was.
func decode[T any](r *reader, file string, root *yaml.Node) (value T) {
	r.fill(reflect.ValueOf(&value).Elem(), root, nil, place{Source: &Source{file: file, line: root.Line}, line: root.Line})
	return value
}

// fill sets v from n. Rules, which may be nil, come from the tags of v's field.
func (r *reader) fill(v reflect.Value, n *yaml.Node, rules *huma.Schema, at place) {
	n = followAlias(n)
	_, textual := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case r.full():
	case n.Style&yaml.TaggedStyle != 0 && (!strings.HasPrefix(n.Tag, "!!") || n.Tag == "!!binary"):
		r.refuse(at, "has the tag %.40s, which means nothing here", n.Tag)
	case isNull(n):
		r.refuse(at, "has no value")
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.fill(v.Elem(), n, rules, at)
	case kind == reflect.Struct && !textual:
		r.fillStruct(v, n, at)
	case kind == reflect.Map && n.Kind != yaml.MappingNode:
		r.refuse(at, "must be a mapping of names to values")
	case kind == reflect.Map:
		r.fillMap(v, n, rules, at)
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		r.fillSlice(v, n, rules, at)
	case n.Kind != yaml.ScalarNode:
		r.refuse(at, "must be a single value: put quotes around text that starts with [ or {")
	default:
		r.fillScalar(v, n.Value, rules, at)
	}
}

func (r *reader) fillStruct(v reflect.Value, n *yaml.Node, at place) {
	if item, ok := v.Addr().Interface().(hasSource); ok {
		*item.source() = Source{file: at.file, line: at.line, path: joinPath(at.path, at.field)}
		at = place{Source: item.source(), line: at.line}
	}
	if n.Kind != yaml.MappingNode {
		r.refuse(at, "must be a mapping of fields to values")
		return
	}
	schema := schemaOf(v.Type())
	missing := slices.Clone(schema.Required)
	defer r.placeTimes(v.Addr().Interface(), len(r.wallTimes))
	for _, e := range r.entries(n, at) {
		name := e.key.Value
		here := at.child(joinPath(at.field, name), e.key)
		switch index, known := schema.fields[name]; {
		case !known && r.allowUnknown:
			at.Unknown = append(at.Unknown, here.field)
		case !known && at.path+at.field == "" && (name == "$schema" || strings.HasPrefix(name, "x-")): // ignored at the top
		case !known:
			r.refuse(here, "is not a field%s", schema.suggest(name))
		case !isNull(followAlias(e.value)): // a null counts as left out
			missing = slices.DeleteFunc(missing, func(required string) bool { return required == name })
			at.fields = append(at.fields, sourceField{path: here.field, line: here.line})
			r.fill(v.FieldByIndex(index), e.value, schema.Properties[name], here)
		}
	}
	for _, name := range missing {
		r.refuse(place{at.Source, joinPath(at.field, name), at.line}, "is required")
	}
}

func (r *reader) fillMap(v reflect.Value, n *yaml.Node, rules *huma.Schema, at place) {
	entries := r.entries(n, at)
	if rules != nil && rules.MaxProperties != nil && len(entries) > *rules.MaxProperties {
		r.refuse(at, "has %d entries; the limit is %d", len(entries), *rules.MaxProperties)
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range entries {
		here := at.child(joinPath(at.field, e.key.Value), e.key)
		at.fields = append(at.fields, sourceField{path: here.field, line: here.line})
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if _, err := setScalar(key, e.key.Value); err != nil {
			r.refuse(here, "%v", err)
		}
		r.fill(value, e.value, nil, here)
		v.SetMapIndex(key, value)
	}
}

func (r *reader) fillSlice(v reflect.Value, n *yaml.Node, rules *huma.Schema, at place) {
	limit := maxItems
	if rules != nil && rules.MaxItems != nil {
		limit = *rules.MaxItems
	}
	switch count := len(n.Content); {
	case n.Kind != yaml.SequenceNode:
		r.refuse(at, "must be a list")
	case count > limit:
		r.refuse(at, "has %d entries; the limit is %d", count, limit)
	default:
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		for i, item := range n.Content {
			r.fill(v.Index(i), item, nil, at.child(fmt.Sprintf("%s[%d]", at.field, i), item))
		}
	}
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's own entries, then those that "<<" adds.
func (r *reader) entries(n *yaml.Node, at place) (entries []entry) {
	var merged []*yaml.Node
	lines := make(map[string]int, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := followAlias(pair[0]), followAlias(pair[1])
		switch first, seen := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.refuse(at.child(at.field, key), "has a key that is not text")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen:
			r.refuse(at.child(joinPath(at.field, key.Value), key), "is also given on line %d", first)
		default:
			lines[key.Value], entries = key.Line, append(entries, entry{key, value})
		}
	}
	for _, other := range merged {
		if followAlias(other).Kind != yaml.MappingNode {
			r.refuse(at.child(joinPath(at.field, "<<"), other), "can merge only mappings")
			continue
		}
		for _, e := range r.entries(followAlias(other), at) {
			if _, seen := lines[e.key.Value]; !seen {
				lines[e.key.Value], entries = e.key.Line, append(entries, e)
			}
		}
	}
	return entries
}
