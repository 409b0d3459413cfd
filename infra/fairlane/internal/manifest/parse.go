package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits. The first five are for all of a run's files together.
const (
	maxBytes     = 64 << 20 // as read, and again with aliases and variables expanded
	maxDocuments = 20_000
	maxAllValues = 5_000_000
	maxItems     = 200_000 // pools, tenants and triggers
	maxProblems  = 100
	maxValues    = 500_000 // in one document, keys included, with aliases expanded
	maxDepth     = 32
)

var (
	errTooLarge  = fmt.Errorf("the input comes to more than %d MiB", maxBytes>>20)
	errTooDeep   = fmt.Errorf("is nested more than %d deep", maxDepth)
	errTooMany   = fmt.Errorf("a document holds more than %d values: split it with --- or into files", maxValues)
	errTooManyIn = fmt.Errorf("the input holds more than %d documents or %d values", maxDocuments, maxAllValues)
)

// reader reads files against one set of limits.
type reader struct {
	problems
	// lookup, unless nil, gives the values of ${NAME}.
	lookup func(name string) string
	// lenient passes over unknown fields.
	lenient bool
	// wallTimes wait for the zone of the mappings that are being read.
	wallTimes []wallTime
	// spent is set once a limit is passed, which ends the reading.
	spent                              bool
	bytes, expanded, documents, values int
}

// parse hands each document that is not empty to use.
func (r *reader) parse(file string, in io.Reader, use func(*yaml.Node)) {
	in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(in, int64(maxBytes-r.bytes+1)))
	if r.bytes += len(text); r.bytes > maxBytes {
		err, r.spent = errTooLarge, true
	}
	if err != nil {
		r.add(problemAt(file, 0, "%v", err))
		return
	}
	if !utf8.Valid(text) {
		r.add(problemAt(file, firstBadLine(text), "is not UTF-8: save the file in that encoding"))
		return
	}
	next := yamlDocuments(text)
	if isJSON(text) {
		next = (&jsonParser{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}).document
	}
	for !r.spent && !r.full() {
		root, err := next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			r.add(syntaxProblem(file, text, err))
			return
		}
		r.documents++
		if line, err := r.measure(root, 0, r.values); err != nil {
			r.add(problemAt(file, line, "%v", err))
			r.spent = true
		} else if !isNull(root) {
			use(root)
		}
	}
}

func firstBadLine(text []byte) (number int) {
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			break
		}
	}
	return number
}

// measure walks a document as its aliases expand it, and stops at the first
// limit. An alias that contains itself passes the limit on depth.
func (r *reader) measure(n *yaml.Node, depth, valuesBefore int) (line int, err error) {
	r.values++
	r.expanded += len(resolved(n).Value)
	switch {
	case depth > maxDepth:
		return n.Line, errTooDeep
	case r.values-valuesBefore > maxValues:
		return n.Line, errTooMany
	case r.values > maxAllValues || r.documents > maxDocuments:
		return n.Line, errTooManyIn
	case r.expanded > maxBytes:
		return n.Line, errTooLarge
	}
	for _, child := range resolved(n).Content {
		if line, err = r.measure(child, depth+1, valuesBefore); err != nil {
			break
		}
	}
	return line, err
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func yamlDocuments(text []byte) func() (*yaml.Node, error) {
	meter := &markMeter{Reader: bytes.NewReader(text)}
	decoder := yaml.NewDecoder(meter)
	return func() (*yaml.Node, error) {
		meter.marks = 0
		var document yaml.Node
		if err := decoder.Decode(&document); meter.marks > maxValues {
			return nil, errTooMany
		} else if err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

// markMeter stops the YAML library, which builds a whole document before it can
// be measured, once it has read too many of the marks that can begin a value.
type markMeter struct {
	io.Reader
	marks int
}

func (m *markMeter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.marks += countMarks(p[:n]); m.marks > maxValues {
		return 0, errTooMany
	}
	return n, err
}

func countMarks(text []byte) (marks int) {
	for _, mark := range []byte(",:-?[{#") {
		marks += bytes.Count(text, []byte{mark})
	}
	return marks
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// slips are common causes of errors whose own wording does not help.
var slips = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^[ -]*(cron|schedule): +[*@]`), "a schedule that starts with * or @ needs quotes"},
	{regexp.MustCompile(`^\s*//`), "has a // comment: JSON has none, and YAML's start with #"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
	{regexp.MustCompile(`^ *\t+[\w-]`), "is indented with a tab, where YAML needs spaces"},
	{regexp.MustCompile(`^[ \w-]*:?\x{A0}`), "has a no-break space, where YAML needs a plain one"},
}

func syntaxProblem(file string, text []byte, err error) *problem {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return problemAt(file, 0, "%v", err)
	}
	// The library gives no number for the first line, and may be off by a few.
	// A slip on the first line can go unnoticed for longer.
	const near = 2
	reported, _ := strconv.Atoi(match[1])
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > reported+near {
			break
		}
		for _, slip := range slips {
			if (number == 1 || number >= reported-near) && slip.line.Match(line) {
				return problemAt(file, number, "%s", slip.cause)
			}
		}
	}
	return problemAt(file, reported, "is not YAML or JSON: %s", strings.TrimPrefix(err.Error(), match[0]))
}

// isJSON reports whether text is a series of JSON values. YAML is nearly a
// superset, but has neither such series nor surrogate pairs.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range maxDocuments + 1 {
		if err := decoder.Decode(&skipped{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return true
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// jsonParser builds YAML's tree, with line numbers, from valid JSON.
type jsonParser struct {
	*json.Decoder
	text                 []byte
	offset, line, values int
}

func (p *jsonParser) document() (*yaml.Node, error) {
	p.UseNumber()
	p.values = 0
	return p.value()
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	if p.values++; p.values > maxValues {
		return nil, errTooMany
	}
	end := int(p.InputOffset())
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case nil:
		n.Tag = "!!null"
	case string:
		n.Tag, n.Value = "!!str", token
	case json.Delim:
		if n.Kind = yaml.MappingNode; token == '[' {
			n.Kind = yaml.SequenceNode
		}
		for p.More() {
			child, err := p.value()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = p.Token()
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
}
