// Package wire holds the JSON types of the REST API, with their rules: defaults,
// checks, what each role may see, and how two versions are compared. The server,
// the Go client, the command line, configuration files and the console all use these.
//
// A resource's Spec is what its owner sets. The resource embeds the Spec and
// adds read-only fields, which a write accepts and ignores, so that what was
// read can be sent back. Tags such as doc, enum and maximum become the OpenAPI
// document and the schema of configuration files, and both readers enforce them.
package wire

import (
	"bytes"
	"encoding/json"
)

// Encode is json.Marshal without the escapes for HTML, which would make a
// body of markup up to six times as long.
func Encode(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// List is one page of a list.
type List[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last page."`
}

// Problem is an error in the form of RFC 9457.
type Problem struct {
	Title  string         `json:"title"`
	Status int            `json:"status"`
	Detail string         `json:"detail"`
	Errors []FieldProblem `json:"errors,omitempty" doc:"The fields at fault."`
	Limit  int64          `json:"limit,omitempty" doc:"The quota that the request would pass."`
	Count  int64          `json:"count,omitempty" doc:"What the request would come to."`
}

func (p *Problem) Error() string { return p.Detail }

// FieldProblem says what is wrong with one field or parameter.
type FieldProblem struct {
	Field   string `json:"field" example:"jobs[3].target.http.url"`
	Message string `json:"message"`
}

// Why is the reason for an action. It is the whole body of one that needs nothing else.
type Why struct {
	Reason string `json:"reason,omitempty" maxLength:"1000" doc:"Kept in the audit log."`
}

// Health answers a health check while fires flow.
type Health struct {
	Status string `json:"status" enum:"ok"`
}
