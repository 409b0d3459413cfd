// Package lateness turns attempt events into mergeable histograms, counting
// each event once however often its message is delivered.
package lateness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

const (
	// MaxEvents is about the most events that one message should carry.
	MaxEvents = 2000

	schemaVersion = 1
	maxMarks      = 5 * MaxEvents
)

// ErrMalformed says that no later delivery of a message could be read either.
var ErrMalformed = errors.New("not a message of attempt events")

// markKey is a mark's key within its pool. The ID is text, since many JSON
// readers would round it.
type markKey struct {
	Shard int       `json:"shard"`
	At    time.Time `json:"at"`
	ID    int64     `json:"id,string"`
}

// header is the part of a message before its events.
type header struct {
	Version int       `json:"version"`
	Pool    string    `json:"pool"`
	Marks   []markKey `json:"marks"`
}

// Message is the Pub/Sub message for one or more marks of one pool:
//
//	{"version": 1, "pool": "default", "marks": [...], "events": [...]}
//
// The events, each a [fire.Event], are for subscribers. [Fold] reads only the
// marks, and takes their events from the store.
func Message(marks []*store.EventBatch) []byte {
	h, size := header{Version: schemaVersion, Marks: make([]markKey, len(marks))}, 0
	for i, m := range marks {
		h.Pool, h.Marks[i] = m.Pool, markKey{m.Shard, m.At, m.ID}
		size += len(m.Events)
	}
	head, _ := json.Marshal(h) // fails only for a year that the store cannot hold
	const opening, closing = `,"events":[`, `]}`
	message := make([]byte, 0, len(head)+len(opening)+size+len(closing))
	message = append(append(message, bytes.TrimSuffix(head, []byte("}"))...), opening...)
	separator := ""
	for _, m := range marks {
		if len(m.Events) > len("[]") {
			message = append(append(message, separator...), m.Events[1:len(m.Events)-1]...)
			separator = ","
		}
	}
	return append(message, closing...)
}

// readHeader stops once it has the header, so the events cost nothing.
func readHeader(message []byte) (h header, err error) {
	d := json.NewDecoder(bytes.NewReader(message))
	if token, _ := d.Token(); token != json.Delim('{') {
		return h, errors.New("it is not a JSON object")
	}
	for h.Version == 0 || h.Pool == "" || h.Marks == nil {
		field, err := d.Token()
		if err != nil {
			return h, err
		}
		switch field {
		case json.Delim('}'):
			return h, errors.New("it lacks its version, pool or marks")
		case "version":
			err = d.Decode(&h.Version)
		case "pool":
			err = d.Decode(&h.Pool)
		case "marks":
			err = d.Decode(&h.Marks)
		default:
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return h, err
		}
	}
	return h, nil
}

// markKeys returns a message's pool and the keys of its marks, each once.
func markKeys(message []byte) (pool string, keys []table.Key, err error) {
	h, err := readHeader(message)
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("%w: %v", ErrMalformed, err)
	case h.Version != schemaVersion:
		return "", nil, fmt.Errorf("%w: it has version %d, not %d", ErrMalformed, h.Version, schemaVersion)
	case len(h.Pool) > fire.MaxNameLength || !utf8.ValidString(h.Pool):
		return "", nil, fmt.Errorf("%w: no pool has such a name", ErrMalformed)
	case len(h.Marks) > maxMarks:
		return "", nil, fmt.Errorf("%w: it has more than %d marks", ErrMalformed, maxMarks)
	}
	seen := make(map[markKey]bool, len(h.Marks))
	for _, m := range h.Marks {
		if m.At = m.At.UTC(); m.At.Year() < 1 || m.At.Year() > 9999 {
			return "", nil, fmt.Errorf("%w: no mark has such a time", ErrMalformed)
		}
		if !seen[m] {
			seen[m] = true
			keys = append(keys, table.Key{h.Pool, m.Shard, m.At, m.ID})
		}
	}
	return h.Pool, keys, nil
}
