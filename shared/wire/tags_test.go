package wire

import (
	"reflect"
	"testing"
)

func TestEachPlainFieldOfATriggerHasAFlagAndAnInput(t *testing.T) {
	// The console has an input of its own for one, and buttons for the other.
	withoutForm := map[string]bool{"Description": true, "Paused": true}
	for f := range reflect.TypeFor[TriggerSpec]().Fields() {
		kind, known := valueKinds[f.Type]
		plain := known || f.Type.Kind() == reflect.String
		hasFlag, hasForm := f.Tag.Get("flag") != "", f.Tag.Get("form") != ""
		switch {
		case plain && !hasFlag:
			t.Errorf("%s has no flag tag", f.Name)
		case plain && !hasForm && !withoutForm[f.Name]:
			t.Errorf("%s has no form tag", f.Name)
		case !plain && (hasFlag || hasForm), hasForm && kind == BooleanValue:
			t.Errorf("%s is tagged, but a %s cannot be typed there", f.Name, f.Type)
		}
	}
}
