package simulate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// byContent orders tenants, and the loads of each, by what they say. Random
// numbers are drawn in this order, so a result does not depend on where an entry
// stands in the file or on its name. Loads are compared first, so that trying
// another weight or quota seldom changes the fires.
func byContent(tenants []Tenant) []Tenant {
	keyed := make(map[string]Tenant, len(tenants))
	for _, t := range tenants {
		t.Loads = slices.SortedFunc(slices.Values(t.Loads), func(a, b Load) int { return strings.Compare(text(a), text(b)) })
		keyed[text(t.Loads)+text(t.replicas())+text(t.quota())+text(t.WeightChanges)+t.Name] = t
	}
	ordered := make([]Tenant, 0, len(tenants))
	for _, key := range slices.Sorted(maps.Keys(keyed)) {
		ordered = append(ordered, keyed[key])
	}
	return ordered
}

func text[T any](value T) string {
	encoded, _ := json.Marshal(value) // a valid scenario has no number that JSON lacks
	return string(encoded)
}
