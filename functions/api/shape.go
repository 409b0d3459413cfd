package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/fairlane-scheduler/fairlane/functions/api/problem"
	"github.com/fairlane-scheduler/fairlane/shared/invalid"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

// No valid body is nested nearly this deep, or has more entries in one list or object.
const (
	maxDepth   = 12
	maxEntries = wire.MaxJobs
)

// The bytes that one JSON value can take once it is decoded, validated and reported as invalid.
// A list or object takes containerCost as well.
const (
	valueCost     = 256
	containerCost = 512
)

// shape counts the values in a JSON body, and the lists and objects among them. They, more than its
// length, decide how much memory it takes to decode.
type shape struct{ values, containers int }

func (s shape) cost() int { return s.values*valueCost + s.containers*containerCost }

// measure refuses a body that is not JSON, or that passes a limit, and names
// whichever fault comes first. It decodes nothing.
func measure(body []byte, limit shape) (shape, error) {
	body = bytes.TrimPrefix(body, byteOrderMark)
	if json.Valid(body) || len(bytes.TrimSpace(body)) == 0 {
		return countValues(body, limit)
	}
	// Unmarshal checks the syntax before it builds anything.
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(any)))
	if s, err := countValues(body[:syntax.Offset-1], limit); err != nil {
		return s, err
	}
	message := fmt.Sprintf("is not JSON: %v at byte %d", syntax, syntax.Offset)
	return shape{}, problem.Fields(http.StatusBadRequest, []wire.FieldProblem{{Field: "body", Message: message}}, 1)
}

// container is a list or object that has begun and not yet ended.
type container struct {
	isObject bool
	entries  int
	key      []byte // of an object's latest entry, with its quotes
}

// countValues takes valid JSON, or the beginning of it. It reads the punctuation
// itself, because json.Decoder.Token allocates for every value.
func countValues(text []byte, limit shape) (s shape, _ error) {
	open := make([]container, 1, 1+maxDepth) // the first stands for the body
	previous := byte(':')
	for i := 0; i < len(text); i++ {
		start, c, parent := i, text[i], &open[len(open)-1]
		if c == '"' {
			i = closingQuote(text, i)
		}
		switch {
		case c <= ' ':
			continue
		case c == '}' || c == ']':
			open = open[:len(open)-1]
		case previous == '{' || previous == ',' && parent.isObject:
			parent.key = text[start : i+1]
		case previous == ':' || previous == '[' || previous == ',':
			s.values++
			parent.entries++
			if c == '{' || c == '[' {
				if len(open) > maxDepth {
					return s, invalid.Field(fieldAt(open), "is nested more than %d deep", maxDepth)
				}
				s.containers++
			}
			switch {
			case parent.entries > maxEntries:
				return s, invalid.Field(fieldAt(open[:len(open)-1]), "has more than %d entries", maxEntries)
			case s.values > limit.values:
				return s, invalid.Field("body", "holds more than %d values: send fewer at once", limit.values)
			case s.containers > limit.containers:
				return s, invalid.Field("body", "holds more than %d lists and objects: send fewer at once", limit.containers)
			case c == '{' || c == '[':
				open = append(open, container{isObject: c == '{'})
			}
		}
		previous = c
	}
	return s, nil
}

// closingQuote finds the end of the string that begins at i, or else of the text.
func closingQuote(text []byte, i int) int {
	for i++; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return min(i, len(text)-1)
}

// fieldAt names the latest entry of the innermost container, as in jobs[3].target.
func fieldAt(open []container) string {
	var field string
	for _, c := range open[1:] {
		if c.isObject {
			field += fmt.Sprintf(".%.*s", problem.MaxFieldLength, c.key[1:len(c.key)-1])
		} else {
			field += fmt.Sprintf("[%d]", c.entries-1)
		}
	}
	return cmp.Or(strings.TrimPrefix(field, "."), "body")
}
