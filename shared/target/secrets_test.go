package target_test

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// filled returns a target of one kind with a marker in every text, and for each
// marker its field's "visible" tag. A marker is the path of a URL, which is as much as a URL hides.
func filled(t *testing.T, kind reflect.StructField) (filled target.Target, visibleTo map[string]string) {
	visibleTo = map[string]string{}
	var fill func(v reflect.Value, path, tag string)
	fill = func(v reflect.Value, path, tag string) {
		marker := "https://example.com/(" + path + ")"
		switch {
		case v.Kind() == reflect.String:
			v.SetString(marker)
			visibleTo[marker] = tag
		case v.Type() == reflect.TypeFor[[]byte]():
			v.SetBytes([]byte(marker))
			visibleTo[marker] = tag
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), path, tag)
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), path, tag)
		case v.Kind() == reflect.Map:
			entry := reflect.New(v.Type().Elem()).Elem()
			fill(entry, path, tag)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("name").Convert(v.Type().Key()), entry)
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				fill(value, path+"."+field.Name, field.Tag.Get("visible"))
			}
		case tag != "viewer":
			t.Errorf("%s is a %s, which cannot hold a marker: tag it as visible to viewers, or extend this test", path, v.Type())
		}
	}
	fill(reflect.ValueOf(&filled).Elem().FieldByIndex(kind.Index), kind.Name, "")
	return filled, visibleTo
}

func holds(t *testing.T, shown target.Target, marker string) bool {
	text, err := json.Marshal(shown)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(text), marker) || strings.Contains(string(text), base64.StdEncoding.EncodeToString([]byte(marker)))
}

// It finds the kinds and their fields by reflection, so it covers new ones unasked.
func TestEachRoleSeesExactlyTheFieldsTaggedForIt(t *testing.T) {
	for kind := range reflect.TypeFor[target.Target]().Fields() {
		stored, visibleTo := filled(t, kind)
		if name, _, _ := strings.Cut(kind.Tag.Get("json"), ","); stored.Summary().Kind != name {
			t.Fatalf("Target.kinds lacks %s, or its summary does not call it %q", kind.Name, name)
		}
		var credentials []string
		for _, value := range stored.Credentials {
			credentials = append(credentials, value)
		}
		for marker, role := range visibleTo {
			if got := holds(t, stored.WithoutSecrets(), marker); got != (role == "viewer") {
				t.Errorf("%s is tagged visible:%q, but a viewer sees it: %t", marker, role, got)
			}
			if got := holds(t, stored.WithoutCredentials(), marker); got != (role != "") {
				t.Errorf("%s is tagged visible:%q, but an editor sees it: %t", marker, role, got)
			}
			if role == "" && !slices.Contains(credentials, marker) {
				t.Errorf("%s is not among the credentials, so a response that quotes it would show it", marker)
			}
		}
		for _, shown := range []target.Target{stored.WithoutSecrets(), stored.WithoutCredentials()} {
			restored, err := shown.Restore(stored)
			untouched, _ := filled(t, kind)
			if diff := cmp.Diff(untouched, stored) + cmp.Diff(untouched, restored); err != nil || diff != "" {
				t.Errorf("redacting and restoring %s: %v\n%s", kind.Name, err, diff)
			}
		}
	}
}
