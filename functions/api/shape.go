package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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

// measure refuses a body that is not JSON, or that passes a limit. It stops at the first fault.
// It reads tokens with jsontext, the standard library's coming tokenizer, because encoding/json's
// allocates for every value.
func measure(body []byte, limit shape) (s shape, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, byteOrderMark)),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		parent, tokens := d.StackIndex(d.StackDepth())
		token, err := d.ReadToken()
		if err != nil {
			return s, malformed(err)
		}
		kind, entries := token.Kind(), tokens+1
		if parent == '{' {
			entries = tokens/2 + 1
		}
		if isName := parent == '{' && tokens%2 == 0; isName || kind == '}' || kind == ']' {
			continue
		}
		if s.values++; kind == '{' || kind == '[' {
			s.containers++
		}
		switch {
		case d.StackDepth() > maxDepth:
			return s, invalid.Field(fieldAt(d.StackPointer()), "is nested more than %d deep", maxDepth)
		case entries > maxEntries:
			return s, invalid.Field(fieldAt(d.StackPointer().Parent()), "has more than %d entries", maxEntries)
		case s.values > limit.values:
			return s, invalid.Field("body", "holds more than %d values: send fewer at once", limit.values)
		case s.containers > limit.containers:
			return s, invalid.Field("body", "holds more than %d lists and objects: send fewer at once", limit.containers)
		}
	}
}

// malformed is nil at the end of the body.
func malformed(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return problem.Fields(http.StatusBadRequest, []wire.FieldProblem{{Field: "body", Message: "is not JSON: " + err.Error()}}, 1)
}

// fieldAt spells /jobs/3/target as jobs[3].target.
func fieldAt(pointer jsontext.Pointer) string {
	var field string
	for step := range pointer.Tokens() {
		if index, err := strconv.ParseUint(step, 10, 16); err == nil {
			field += fmt.Sprintf("[%d]", index)
		} else {
			field += fmt.Sprintf(".%.*s", problem.MaxFieldLength, step)
		}
	}
	return cmp.Or(strings.TrimPrefix(field, "."), "body")
}
