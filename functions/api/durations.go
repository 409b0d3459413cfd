package api

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/fairlane-scheduler/fairlane/shared/span"
)

const (
	durationUnit = `(ns|us|µs|ms|s|m|h|d|w)`
	durationPart = `(([0-9]+\.?[0-9]*|\.[0-9]+)` + durationUnit + `)`
	nonzeroPart  = `(0*[1-9][0-9]*\.?[0-9]*|0*\.0*[1-9][0-9]*)` + durationUnit
)

// durationSchema has the schema refuse a bad duration, which names the field
// where the decoder would not.
type durationSchema struct{}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:               huma.TypeString,
		Pattern:            `^\s*[-+]?(0|` + durationPart + `+)\s*$`,
		PatternDescription: "a duration such as 90s, 1h30m or 7d",
	}
}

// refuseZeroDurations narrows the schema of each duration whose zero, once
// decoded, could not be told from a field that was left out.
func refuseZeroDurations(registry huma.Registry) {
	for _, object := range registry.Map() {
		for _, field := range object.Properties {
			if field.Format == span.NonzeroFormat {
				field.Pattern = `^\s*[-+]?` + durationPart + `*` + nonzeroPart + durationPart + `*\s*$`
				field.PatternDescription += ", and more than zero"
				field.PrecomputeMessages()
			}
		}
	}
}
