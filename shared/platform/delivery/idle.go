package delivery

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// idleTimeout is under the 5 s after which Apache, Node and Uvicorn close an
	// idle connection, so that few calls meet one that is closing.
	idleTimeout        = 4 * time.Second
	maxIdleConnections = 4096
)

// route says which calls may share a connection. It includes the tenant's granted
// networks, joined by spaces, because the guard runs only when dialling.
type route struct{ networks, scheme, address string }

// protocol is one version of HTTP on one connection.
type protocol interface {
	// roundTrip returns when the final response's headers have come.
	roundTrip(*http.Request) (*http.Response, error)
	// finish follows a response that was read to its end. It waits until the whole
	// request is sent, and reports whether the connection can carry another.
	finish(context.Context, *http.Response) bool
	// usable reports whether an idle connection still seems to be open.
	usable() bool
}

// connection carries one call at a time, even with HTTP/2, so that a stalled
// or cancelled call cannot delay or fail another.
type connection struct {
	protocol
	route   route
	socket  *socket
	earlier earlierCalls
	expiry  *time.Timer
}

func (c *connection) close() { _ = c.socket.Close() } // nothing is lost if that fails

// idleConnections keeps connections open between calls.
type idleConnections struct {
	mu      sync.Mutex
	byRoute map[route][]*connection
	count   int
	// shorterTimeouts replaces idleTimeout for the routes whose server closes sooner.
	shorterTimeouts *lru.Cache[route, time.Duration]
}

// shortenTimeout is told that a server closed a connection, idle for that long, just as
// a call took it. If that was at 2 s, its connections are then used only up to 1.5 s.
func (p *idleConnections) shortenTimeout(r route, idle time.Duration) {
	if idle >= minIdleTimeout {
		p.shorterTimeouts.Add(r, min(idle*3/4, idleTimeout))
	}
}

// take returns the connection that was used last, or nil.
func (p *idleConnections) take(r route) *connection {
	for {
		p.mu.Lock()
		idle := p.byRoute[r]
		if len(idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.removeAt(r, len(idle)-1)
		p.mu.Unlock()
		// A function's instance has no CPU between requests, and its timers run late, so the age is checked too.
		if limit, _ := p.shorterTimeouts.Get(r); c.usable() && time.Since(c.earlier.lastEnded) < cmp.Or(limit, idleTimeout) {
			return c
		}
		c.close()
	}
}

func (p *idleConnections) keep(c *connection) {
	p.mu.Lock()
	if p.count == maxIdleConnections {
		p.mu.Unlock()
		c.close()
		return
	}
	defer p.mu.Unlock()
	p.byRoute[c.route] = append(p.byRoute[c.route], c)
	p.count++
	c.expiry = time.AfterFunc(idleTimeout, func() { p.expire(c) })
}

func (p *idleConnections) expire(c *connection) {
	p.mu.Lock()
	i := slices.Index(p.byRoute[c.route], c)
	if i >= 0 {
		p.removeAt(c.route, i)
	}
	p.mu.Unlock()
	if i >= 0 {
		c.close()
	}
}

func (p *idleConnections) removeAt(r route, i int) *connection {
	c := p.byRoute[r][i]
	c.expiry.Stop()
	if p.byRoute[r] = slices.Delete(p.byRoute[r], i, i+1); len(p.byRoute[r]) == 0 {
		delete(p.byRoute, r)
	}
	p.count--
	return c
}

func (p *idleConnections) closeAll() {
	p.mu.Lock()
	all := slices.Concat(slices.Collect(maps.Values(p.byRoute))...)
	p.mu.Unlock()
	for _, c := range all {
		p.expire(c)
	}
}
