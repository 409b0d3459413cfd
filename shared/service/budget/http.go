package budget

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// These bound how long a slow caller can hold memory by sending or reading slowly.
const (
	UploadTimeout = 30 * time.Second
	ReplyTimeout  = time.Minute
)

const (
	// A body of unknown length is read into a buffer that grows by bufferGrowth.
	firstBuffer  = 32 << 10
	bufferGrowth = 8
	// maxDiscarded is the largest request that Cloud Run passes on.
	maxDiscarded = 32 << 20
)

// ReadBody reads a request's body, charging copies times its length before it allocates. For a body of
// more than limit bytes it returns an *http.MaxBytesError.
func ReadBody(ctx context.Context, w http.ResponseWriter, r *http.Request, limit, copies int) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, &http.MaxBytesError{Limit: int64(limit)}
	}
	if r.ContentLength == 0 {
		return nil, nil
	}
	size := int(r.ContentLength)
	if size < 0 {
		size = min(firstBuffer, limit)
	}
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(UploadTimeout)) // a call within the process has no connection
	var body []byte
	for ; len(body) <= limit; size = min(size*bufferGrowth, limit) {
		// The buffer has one spare byte, so a body that fills it is known to be longer than size.
		if err := Charge(ctx, copies*(size+1-cap(body))); err != nil {
			return nil, err
		}
		body = append(make([]byte, 0, size+1), body...)
		for len(body) < cap(body) {
			n, err := r.Body.Read(body[len(body):cap(body)])
			if body = body[:len(body)+n]; errors.Is(err, io.EOF) && len(body) <= limit {
				_ = connection.SetReadDeadline(time.Time{})
				return body, nil
			} else if err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
		}
	}
	return nil, &http.MaxBytesError{Limit: int64(limit)}
}

// ReplyAndDrain calls reply, which must set Content-Length, and then discards the rest of the
// request's body. Otherwise a caller that is still sending would see its connection reset, and never
// read the reply.
func ReplyAndDrain(w http.ResponseWriter, r *http.Request, reply func()) {
	connection := http.NewResponseController(w)
	sending := r.ContentLength != 0 && connection.EnableFullDuplex() == nil
	reply()
	// A caller that sent "Expect: 100-continue" sends no body once it is refused.
	if asked := strings.EqualFold(r.Header.Get("Expect"), "100-continue"); sending && !asked && connection.Flush() == nil {
		_ = connection.SetReadDeadline(time.Now().Add(UploadTimeout))
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscarded) // the reply is sent, whatever comes of this
	}
}

// WriteReply writes a whole reply. It first gives back all memory but that of the reply, since the
// caller may read slowly. a may be nil.
func (a *Allocation) WriteReply(w http.ResponseWriter, reply []byte) (int, error) {
	if a != nil {
		const copies = 3 // the values, and their text in a buffer that has doubled
		a.shrink(copies * len(reply))
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(ReplyTimeout))
	return w.Write(reply)
}
