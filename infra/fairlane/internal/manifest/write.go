package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// document is a Config as it is written, where a tenant may lack its settings.
type document struct {
	Pools   []Pool `json:"pools,omitempty"`
	Tenants []any  `json:"tenants,omitempty"`
}

type withoutSettings struct {
	Name     string       `json:"name"`
	Needs    Requirements `json:"needs,omitzero"`
	Triggers []Trigger    `json:"triggers,omitzero"`
}

// documents splits c, if it must, so that each part is well inside maxValues.
func (c *Config) documents() []document {
	documents, marks := []document{{Pools: c.Pools}}, 0
	for _, t := range c.Tenants {
		start := 0
		flush := func(end int) {
			part := t
			part.Triggers = t.Triggers[start:end]
			if start > 0 {
				part.Needs = Requirements{}
			}
			var entry any = withoutSettings{t.Name, part.Needs, part.Triggers}
			if start == 0 && t.hasSettings() {
				entry = part
			}
			last := &documents[len(documents)-1]
			last.Tenants, start = append(last.Tenants, entry), end
		}
		grow := func(item any, at int) {
			own := countMarks(encode(item))
			if marks += own; marks > maxValues/4 {
				if at > start {
					flush(at)
				}
				documents, marks = append(documents, document{}), own
			}
		}
		grow([]any{t.TenantSpec, t.Needs}, 0)
		for i, trigger := range t.Triggers {
			grow(trigger, i)
		}
		flush(len(t.Triggers))
	}
	return documents
}

// WriteJSON writes what Load reads. A very large Config becomes several objects.
func (c *Config) WriteJSON(w io.Writer) error {
	for _, d := range c.documents() {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(d); err != nil {
			return err
		}
		if _, err := io.WriteString(w, escapeValues(text.String())); err != nil {
			return err
		}
	}
	return nil
}

// escapeValues escapes indented JSON, whose keys begin their lines.
func escapeValues(text string) string {
	var escaped strings.Builder
	for line := range strings.Lines(text) {
		key := jsonKey.FindString(line)
		escaped.WriteString(key + escape(line[len(key):]))
	}
	return escaped.String()
}

var jsonKey = regexp.MustCompile(`^ *"(?:[^"\\]|\\.)*":`)

// WriteYAML writes what Load reads. A very large Config becomes several documents.
func (c *Config) WriteYAML(w io.Writer) error {
	for i, d := range c.documents() {
		text := encode(d)
		root, err := (&jsonParser{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text}).document()
		if err != nil {
			return err
		}
		style(root, false)
		var out bytes.Buffer
		if i > 0 {
			out.WriteString("---\n")
		}
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := cmp.Or(encoder.Encode(root), encoder.Close()); err != nil {
			return err
		}
		if _, err := out.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}

func style(n *yaml.Node, key bool) {
	if !key {
		n.Value = escape(n.Value)
	}
	// The library's other styles do not keep all white space.
	if n.Value == "<<" || strings.ContainsFunc(n.Value, func(r rune) bool { return !unicode.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	if n.Kind == yaml.SequenceNode && len(n.Content) > 0 && n.Content[0].Kind == yaml.ScalarNode && n.Content[0].Tag == "" {
		n.Style = yaml.FlowStyle // numbers
	}
	for i, child := range n.Content {
		style(child, n.Kind == yaml.MappingNode && i%2 == 0)
	}
}
