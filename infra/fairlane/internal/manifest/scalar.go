package manifest

import (
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func (r *reader) fillScalar(v reflect.Value, n *yaml.Node, rules *huma.Schema, at place) {
	if n.Kind != yaml.ScalarNode {
		r.refuse(at, "must be a single value: put quotes around text that starts with [ or {")
		return
	}
	text, err := r.substitute(n.Value, v.Kind(), at)
	if err != nil {
		r.refuse(at, "%v", err)
		return
	}
	var plain any
	if t, ok := v.Addr().Interface().(*time.Time); ok {
		err = r.readTime(t, text, at)
	} else {
		plain, err = setScalar(v, text)
	}
	switch {
	case err != nil:
		r.refuse(at, "%v", err)
	case rules == nil:
	case rules.Format == span.NonzeroFormat && v.IsZero():
		r.refuse(at, wire.ZeroProblem)
	case plain != nil:
		var result huma.ValidateResult
		huma.Validate(nil, rules, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, plain, &result)
		if detail, ok := errors.AsType[*huma.ErrorDetail](errors.Join(result.Errors...)); ok {
			r.refuse(at, "%s", detail.Message)
		}
	}
}

// setScalar parses text as v's type. For a type that JSON has, it also returns
// the value as JSON would give it.
func setScalar(v reflect.Value, text string) (plain any, err error) {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return nil, target.UnmarshalText([]byte(text))
	case *[]byte:
		if *target, err = base64.StdEncoding.DecodeString(base64Spellings.Replace(text)); err != nil {
			return nil, errors.New("is not base64")
		}
		return nil, nil
	}
	if v.Kind() == reflect.String {
		v.SetString(text)
		return text, nil
	}
	if v.Kind() == reflect.Bool {
		truth, ok := truths[strings.ToLower(text)]
		if !ok {
			return nil, fmt.Errorf("%.60q is not true or false", text)
		}
		v.SetBool(truth)
		return truth, nil
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	whole := number == math.Trunc(number) && math.Abs(number) < 1<<53
	switch {
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return nil, fmt.Errorf("%.60q is not a number", text)
	case v.CanFloat():
		v.SetFloat(number)
	case whole && v.CanInt() && !v.OverflowInt(int64(number)):
		v.SetInt(int64(number))
	case whole && v.CanUint() && number >= 0 && !v.OverflowUint(uint64(number)):
		v.SetUint(uint64(number))
	default:
		return nil, fmt.Errorf("%.60q is not a whole number in range", text)
	}
	return number, nil
}

var (
	truths          = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
	base64Spellings = strings.NewReplacer("-", "+", "_", "/", " ", "")
	variables       = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_]\w*\})?`)
)

// escape makes text that substitute turns back into the same.
func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// substitute fills in ${NAME}. It runs on parsed values, so what a variable
// holds cannot change the structure of the file.
func (r *reader) substitute(text string, kind reflect.Kind, at place) (_ string, err error) {
	if r.lookup == nil || !strings.Contains(text, "${") {
		return text, nil
	}
	if at.field == "name" || kind == reflect.Bool || kind == reflect.Int || kind == reflect.Float64 {
		return "", errors.New("cannot come from the environment: names, numbers and booleans are written out")
	}
	var secrets []string
	text = variables.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" || err != nil {
			return "${"
		}
		name := strings.Trim(match, "${}")
		value := r.lookup(name)
		switch r.expanded += len(value); {
		case name == "":
			err = errors.New("has a ${ that does not begin ${NAME}: write $${ to keep it as text")
		case value == "":
			err = fmt.Errorf("needs the environment variable %s, which is missing or empty", name)
		case r.expanded > maxBytes:
			err = errTooLarge
		}
		secrets = append(secrets, value)
		return value
	})
	if secrets != nil && err == nil {
		at.fields = append(at.fields, sourceField{path: at.field, line: at.line, secrets: append(secrets, text)})
	}
	return text, err
}
