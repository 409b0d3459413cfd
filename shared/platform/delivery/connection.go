package delivery

import (
	"cmp"
	"context"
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

// route is where a connection leads. The guard runs only when dialling, so
// tenants whose granted networks differ must not share connections.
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

// connection carries one call at a time, even with HTTP/2, so that no call's
// fate hangs on another's.
type connection struct {
	protocol
	route  route
	socket *socket
	use    pastUse
	expiry *time.Timer
}

func (c *connection) close() { _ = c.socket.Close() } // nothing more is wanted of it

// idleConnections keeps connections between calls. Unlike http.Transport, it
// never sends a request again by itself, nor logs what a target sent.
type idleConnections struct {
	mu      sync.Mutex
	byRoute map[route][]*connection
	count   int
	// limits holds a shorter idleTimeout for the routes whose server has one.
	limits *lru.Cache[route, time.Duration]
}

func newIdleConnections() *idleConnections {
	limits, _ := lru.New[route, time.Duration](maxRememberedRoutes) // fails only for a size below 1
	return &idleConnections{byRoute: map[route][]*connection{}, limits: limits}
}

// closesAfter notes how long a connection had been idle when a call met its
// close, so that later calls to that server keep clear of the moment.
func (p *idleConnections) closesAfter(r route, idle time.Duration) {
	if idle >= minIdleTimeout {
		p.limits.Add(r, min(idle*3/4, idleTimeout))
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
		// Timers do not run while an instance is idle, so the age is checked too.
		if limit, _ := p.limits.Get(r); c.usable() && time.Since(c.use.ended) < cmp.Or(limit, idleTimeout) {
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
	var all []*connection
	p.mu.Lock()
	for _, idle := range p.byRoute {
		all = append(all, idle...)
	}
	p.mu.Unlock()
	for _, c := range all {
		p.expire(c)
	}
}
