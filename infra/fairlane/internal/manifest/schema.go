package manifest

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/spf13/cobra"
)

// structSchema holds the rules that the API takes from a struct's tags.
type structSchema struct {
	*huma.Schema
	fields map[string][]int // from JSON name to reflect's field index
}

var schemas sync.Map // of reflect.Type to *structSchema

func schemaOf(t reflect.Type) *structSchema {
	if known, ok := schemas.Load(t); ok {
		return known.(*structSchema)
	}
	registry := huma.NewMapRegistry("#/", func(t reflect.Type, _ string) string { return strings.TrimLeft(t.String(), "*") })
	s := &structSchema{registry.Schema(t, false, ""), map[string][]int{}}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); s.Properties[name] != nil {
			s.fields[name] = field.Index
		}
	}
	schemas.Store(t, s)
	return s
}

// suggest returns a "did you mean" for a misspelt field, or nothing. It poses the
// fields as commands, to use cobra's search for near names.
func (s *structSchema) suggest(name string) string {
	known := &cobra.Command{SuggestionsMinimumDistance: 2}
	for field := range s.fields {
		known.AddCommand(&cobra.Command{Use: field, Run: func(*cobra.Command, []string) {}})
	}
	if len(name) < 100 {
		if near := known.SuggestionsFor(name); len(near) > 0 {
			return ": did you mean " + strings.Join(slices.Sorted(slices.Values(near)), " or ") + "?"
		}
	}
	return ""
}

// Schema returns the JSON Schema of a configuration file, for editors.
func Schema() ([]byte, error) {
	registry := huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer)
	root := *huma.SchemaFromType(registry, reflect.TypeFor[Config]())
	root.Title = "Fairlane configuration"
	root.Extensions = map[string]any{
		"$schema":           "https://json-schema.org/draft/2020-12/schema",
		"$defs":             registry.Map(),
		"patternProperties": map[string]*huma.Schema{`^(x-|\$schema$)`: {Description: "Ignored. A place for anchors."}},
	}
	text, err := json.MarshalIndent(&root, "", "  ")
	return append(text, '\n'), err
}
