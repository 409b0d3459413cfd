package delivery

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	maxResponseHeaderSize = 1 << 20
	maxKeptHeaderSize     = 32 << 10
)

var (
	errHeadersTooLarge = errors.New("the response's headers are too large")
	errNotHTTP         = errors.New("the response has no status line")

	// usedHeaders are all that a call needs of a response.
	usedHeaders = []string{
		"connection", "content-encoding", "content-length", "content-type", "date", "location", "retry-after",
	}
)

// headReader reads the status lines and headers of HTTP/1 responses, and drops
// the headers that are of no use. A large header then takes no memory, and a malformed
// one does not make net/http refuse the response to work that was done.
type headReader struct {
	in   *bufio.Reader
	left int
}

// next returns one response's head, with the empty line that ends it.
func (h *headReader) next() (head []byte, err error) {
	for len(head) == 0 {
		if head, err = h.line(); err != nil {
			return nil, err
		}
	}
	if !bytes.HasPrefix(head, []byte("HTTP/")) {
		return nil, errNotHTTP
	}
	for chunked := false; len(head) <= maxKeptHeaderSize; {
		line, err := h.line()
		if err != nil {
			return nil, err
		}
		if len(line) == 0 {
			if chunked {
				head = append(head, "\r\ntransfer-encoding: chunked"...)
			}
			return append(head, "\r\n\r\n"...), nil
		}
		name, value, _ := strings.Cut(string(line), ":")
		switch name = strings.ToLower(strings.TrimRight(name, " \t")); {
		case name == "transfer-encoding": // net/http refuses two, but a handler and its server may each send one
			chunked = chunked || httpguts.HeaderValuesContainsToken([]string{value}, "chunked")
		case slices.Contains(usedHeaders, name) && httpguts.ValidHeaderFieldValue(value):
			head = append(head, "\r\n"+name+":"+value...)
		}
	}
	return nil, errHeadersTooLarge
}

// line returns as much of the next line as the buffer holds, without its end.
func (h *headReader) line() (start []byte, err error) {
	for more := true; more; {
		var part []byte
		if part, more, err = h.in.ReadLine(); err != nil {
			return nil, err
		}
		if h.left -= len(part) + len("\r\n"); h.left < 0 {
			return nil, errHeadersTooLarge
		}
		if start == nil {
			start = bytes.Clone(part)
		}
	}
	return start, nil
}
