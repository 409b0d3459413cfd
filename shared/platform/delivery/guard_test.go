package delivery_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

const publicAddress = "93.184.216.34"

// fakeNetwork is a resolver and dialer that opens no socket: every connection is a
// pipe to respond.
type fakeNetwork struct {
	respond func(conn net.Conn, r *http.Request, body []byte)

	mu        sync.Mutex
	addresses []string // what any name resolves to
	dead      string
	dialled   []string
}

func (n *fakeNetwork) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var addrs []netip.Addr
	for _, address := range n.addresses {
		addrs = append(addrs, netip.MustParseAddr(address))
	}
	return addrs, nil
}

func (n *fakeNetwork) DialContext(_ context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dialled = append(n.dialled, address)
	if address == n.dead {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		for reader := bufio.NewReader(server); ; {
			r, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			body, _ := io.ReadAll(r.Body)
			n.respond(server, r, body)
		}
	}()
	return client, nil
}

func (n *fakeNetwork) dials() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialled)
}

func (n *fakeNetwork) caller(t *testing.T, options delivery.Options) *delivery.Caller {
	options.Resolver, options.Dialer = n, n
	caller := delivery.NewCaller(options)
	t.Cleanup(caller.Close)
	return caller
}

func write(conn net.Conn, text string) bool {
	_, err := io.WriteString(conn, text)
	return err == nil
}

const noContent = "HTTP/1.1 204 No Content\r\n\r\n"

func answering(response string, addresses ...string) *fakeNetwork {
	return &fakeNetwork{addresses: addresses, respond: func(conn net.Conn, _ *http.Request, _ []byte) { write(conn, response) }}
}

func callTo(t target.Target, networks ...string) delivery.Call {
	return delivery.Call{
		Target: t, Grants: target.Grants{Networks: networks},
		Key: "fire_1", Tenant: "acme", Trigger: "nightly", Class: "on-time", Attempt: 2, Timeout: time.Minute,
		Instant: time.Date(2027, 2, 1, 3, 30, 0, 0, time.FixedZone("", 3600)),
	}
}

func TestGuardNeverDialsAForbiddenAddress(t *testing.T) {
	// All but the first of these could never have been granted.
	grants := []string{"10.8.0.0/16", "0.0.0.0/0", "169.254.0.0/16", "127.0.0.0/8", "fc00::/7"}
	for _, address := range []string{
		"127.0.0.1", "0.0.0.0", "10.9.0.1", "172.16.0.1", "192.168.0.1", "169.254.169.254", "100.64.0.1", "224.0.0.1",
		"255.255.255.255", "::1", "::", "fe80::1", "fd20:ce::254", "::ffff:127.0.0.1", "::ffff:169.254.169.254",
		"64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::1",
	} {
		n := answering(noContent, publicAddress, address)
		caller := n.caller(t, delivery.Options{})
		for _, host := range []string{"app.example:80", net.JoinHostPort(address, "80")} {
			result := caller.Do(t.Context(), callTo(to("http://"+host), grants...))
			if result.Failure != delivery.Refused || len(n.dials()) > 0 {
				t.Errorf("%s as %s: got %+v after dialling %v", address, host, result, n.dials())
			}
		}
	}
}

func TestAllowingLoopbackAllowsNothingElse(t *testing.T) {
	for address, want := range map[string]delivery.Failure{
		"127.0.0.1": delivery.None, "::1": delivery.None, "10.0.0.1": delivery.Refused, "169.254.169.254": delivery.Refused,
	} {
		caller := answering(noContent, address).caller(t, delivery.Options{Policy: target.Policy{AllowLoopback: true}})
		if result := caller.Do(t.Context(), callTo(to("http://localhost"))); result.Failure != want {
			t.Errorf("%s: got %+v, want %v", address, result, want)
		}
	}
}

func TestGuardDialsTheAddressesItCheckedInOrder(t *testing.T) {
	n := answering(noContent, "2606:4700::1111", "::ffff:"+publicAddress)
	n.dead = "[2606:4700::1111]:8080"
	result := n.caller(t, delivery.Options{}).Do(t.Context(), callTo(to("http://app.example:8080")))
	if result.Status != 204 || !slices.Equal(n.dials(), []string{n.dead, publicAddress + ":8080"}) {
		t.Errorf("got %+v after dialling %v", result, n.dials())
	}
}

func TestANameThatTurnsPrivateIsRefused(t *testing.T) {
	n := answering("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n", publicAddress)
	caller := n.caller(t, delivery.Options{})
	first := caller.Do(t.Context(), callTo(to("http://app.example")))
	n.addresses = []string{"10.1.2.3"}
	second := caller.Do(t.Context(), callTo(to("http://app.example")))
	if first.Status != 204 || second.Failure != delivery.Refused || strings.Contains(second.Error, "10.1.2.3") {
		t.Errorf("got %+v, then %+v", first, second)
	}
}

func TestAPrivateConnectionServesOnlyItsGrant(t *testing.T) {
	n := answering(noContent, "10.8.0.5")
	caller := n.caller(t, delivery.Options{})
	for i, step := range []struct {
		networks []string
		want     delivery.Failure
	}{
		{[]string{"10.8.0.0/16"}, delivery.None},
		{nil, delivery.Refused},
		{[]string{"10.9.0.0/16"}, delivery.Refused},
		{[]string{"10.8.0.0/16"}, delivery.None},
	} {
		if result := caller.Do(t.Context(), callTo(to("http://app.example"), step.networks...)); result.Failure != step.want {
			t.Errorf("step %d: got %+v, want %v", i, result, step.want)
		}
	}
	if len(n.dials()) != 1 {
		t.Errorf("dialled %v; want one connection, kept for its grant", n.dials())
	}
}
