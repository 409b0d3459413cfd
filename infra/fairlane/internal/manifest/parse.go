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
	errTooLarge       = fmt.Errorf("the input comes to more than %d MiB", maxBytes>>20)
	errTooDeep        = fmt.Errorf("is nested more than %d deep", maxDepth)
	errDocumentValues = fmt.Errorf("a document holds more than %d values: split it with --- or into files", maxValues)
	errInputValues    = fmt.Errorf("the input holds more than %d documents or %d values", maxDocuments, maxAllValues)
)

// reader parses and decodes files. It adds up their sizes, so that the limits
// hold for all of them together.
type reader struct {
	problems
	// getenv, unless nil, gives the values of ${NAME}.
	getenv func(name string) string
	// allowUnknown lists unknown fields in Source.Unknown instead of refusing them.
	allowUnknown bool
	// wallTimes are the times without an offset whose mapping has not ended yet.
	wallTimes []wallTime
	// overLimit is set once a limit is passed, which ends the reading.
	overLimit                          bool
	bytes, expanded, documents, values int
}

// parse calls use with the root of each document that is not empty. Text with a
// byte-order mark may be UTF-16.
func (r *reader) parse(file string, in io.Reader, use func(*yaml.Node)) {
	in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(in, int64(maxBytes-r.bytes+1)))
	if r.bytes += len(text); r.bytes > maxBytes {
		err, r.overLimit = errTooLarge, true
	}
	if err != nil {
		r.add(problemAt(file, 0, "%v", err))
		return
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			r.add(problemAt(file, number, "is not UTF-8: save the file in that encoding"))
			return
		}
	}
	next := yamlDocuments(text)
	if isJSON(text) {
		next = newJSONParser(text).document
	}
	for !r.overLimit && !r.full() {
		root, err := next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			r.add(syntaxProblem(file, text, err))
			return
		}
		r.documents++
		if line, err := r.checkLimits(root, 0, r.values); err != nil {
			r.add(problemAt(file, line, "%v", err))
			r.overLimit = true
		} else if !isNull(root) {
			use(root)
		}
	}
}

// checkLimits walks a document as its aliases expand it, and stops at the first
// limit. An alias that contains itself passes the limit on depth.
func (r *reader) checkLimits(n *yaml.Node, depth, valuesBefore int) (line int, err error) {
	r.values++
	r.expanded += len(followAlias(n).Value)
	switch {
	case depth > maxDepth:
		return n.Line, errTooDeep
	case r.values-valuesBefore > maxValues:
		return n.Line, errDocumentValues
	case r.values > maxAllValues || r.documents > maxDocuments:
		return n.Line, errInputValues
	case r.expanded > maxBytes:
		return n.Line, errTooLarge
	}
	for _, child := range followAlias(n).Content {
		if line, err = r.checkLimits(child, depth+1, valuesBefore); err != nil {
			break
		}
	}
	return line, err
}

func followAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func yamlDocuments(text []byte) func() (*yaml.Node, error) {
	limiter := &punctuationLimiter{Reader: bytes.NewReader(text)}
	decoder := yaml.NewDecoder(limiter)
	return func() (*yaml.Node, error) {
		limiter.count = 0
		var document yaml.Node
		if err := decoder.Decode(&document); limiter.count > maxValues {
			return nil, errDocumentValues
		} else if err != nil {
			return nil, err
		}
		return document.Content[0], nil
	}
}

// punctuationLimiter bounds the memory of the YAML library, which builds a whole
// document before checkLimits can see it. Each value needs a character such as
// "," or ":", so reading fails after maxValues of those.
type punctuationLimiter struct {
	io.Reader
	count int
}

func (m *punctuationLimiter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.count += countPunctuation(p[:n]); m.count > maxValues {
		return 0, errDocumentValues
	}
	return n, err
}

func countPunctuation(text []byte) (count int) {
	for _, c := range []byte(",:-?[{#") {
		count += bytes.Count(text, []byte{c})
	}
	return count
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// commonMistakes cause syntax errors that the library words unhelpfully.
var commonMistakes = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^[ -]*(cron|schedule): +[*@]`), "a schedule that starts with * or @ needs quotes"},
	{regexp.MustCompile(`^\s*//`), "has a // comment: JSON has none, and YAML's start with #"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
	{regexp.MustCompile(`^ *\t+[\w-]`), "is indented with a tab, where YAML needs spaces"},
	{regexp.MustCompile(`^[ \w-]*:?\x{A0}`), "has a no-break space, where YAML needs a plain one"},
}

// syntaxProblem names a common mistake near the error, if there is one.
func syntaxProblem(file string, text []byte, err error) *problem {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return problemAt(file, 0, "%v", err)
	}
	// The library's line can be off by a few, so the lines around it are searched.
	// So is the first line, where a mistake may cause an error only much later.
	const near = 2
	reported, _ := strconv.Atoi(match[1])
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > reported+near {
			break
		}
		for _, mistake := range commonMistakes {
			if (number == 1 || number >= reported-near) && mistake.line.Match(line) {
				return problemAt(file, number, "%s", mistake.cause)
			}
		}
	}
	return problemAt(file, reported, "is not YAML or JSON: %s", strings.TrimPrefix(err.Error(), match[0]))
}

// isJSON reports whether text is a series of JSON values. The YAML library cannot
// be given those: it refuses a series and "\ud83d\ude00", and turns U+0085 into a space.
func isJSON(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range maxDocuments + 1 {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return true
}

// jsonParser builds the YAML library's tree, with line numbers, from valid JSON.
type jsonParser struct {
	*json.Decoder
	text                 []byte
	offset, line, values int
}

func newJSONParser(text []byte) *jsonParser {
	p := &jsonParser{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.UseNumber()
	return p
}

func (p *jsonParser) document() (*yaml.Node, error) {
	p.values = 0
	return p.value()
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	if p.values++; p.values > maxValues {
		return nil, errDocumentValues
	}
	end := int(p.InputOffset())
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case nil:
		n.Tag, n.Value = "!!null", "null"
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
