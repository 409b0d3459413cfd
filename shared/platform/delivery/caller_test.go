package delivery_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/target"
)

// fakeGoogle is a token source and a publisher that answers with code.
type fakeGoogle struct {
	code       codes.Code
	calls      int
	data       []byte
	attributes map[string]string
}

func (g *fakeGoogle) answer() error {
	g.calls++
	if g.code == codes.OK {
		return nil
	}
	return fmt.Errorf("wrapped: %w", status.Error(g.code, "details"))
}

func (g *fakeGoogle) IDToken(_ context.Context, account, audience string) (string, error) {
	return account + "|" + audience, g.answer()
}

func (g *fakeGoogle) Publish(_ context.Context, _ string, data []byte, attributes map[string]string) error {
	g.data, g.attributes = data, attributes
	return g.answer()
}

func granted(t target.Target) delivery.Call {
	call := callTo(t)
	call.Grants = target.Grants{ServiceAccounts: []string{account}, Audiences: []string{"http://app.example", "id"}, Topics: []string{topic}}
	return call
}

func TestTokenAudience(t *testing.T) {
	for given, want := range map[string]string{"": "http://app.example/run", "id": "id"} {
		var got string
		n := &fakeNetwork{addresses: []string{publicAddress}, respond: func(conn net.Conn, r *http.Request, _ []byte) {
			got = r.Header.Get("Authorization")
			write(conn, noContent)
		}}
		n.caller(t, delivery.Options{Tokens: &fakeGoogle{}}).Do(t.Context(), granted(withToken("http://app.example/run?day=1", account, given)))
		if got != "Bearer "+account+"|"+want {
			t.Errorf("audience %q: sent %q", given, got)
		}
	}
}

func TestAMessageCarriesItsIdentityAndSignature(t *testing.T) {
	g := &fakeGoogle{}
	call := granted(pubSubTarget(target.PubSub{Topic: topic, Data: "hello", Attributes: map[string]string{"Kind": "report"}}))
	call.Secrets = secrets
	result := new(fakeNetwork).caller(t, delivery.Options{Publisher: g}).Do(t.Context(), call)
	if result.Status != 200 || string(g.data) != "hello" || g.attributes["Kind"] != "report" ||
		g.attributes["webhook-id"] != "fire_1" || g.attributes["fairlane-tenant"] != "acme" || len(call.Target.PubSub.Attributes) != 1 {
		t.Errorf("got %+v for %q %v", result, g.data, g.attributes)
	}
	header := http.Header{}
	for name, value := range g.attributes {
		header.Set(name, value)
	}
	if err := verify(secrets[1], g.data, header); err != nil {
		t.Error(err)
	}
}

func TestGoogleFailuresAreSortedByWhoCanFixThem(t *testing.T) {
	for code, want := range map[codes.Code]struct{ token, publish delivery.Failure }{
		codes.PermissionDenied: {delivery.Refused, delivery.Refused},
		codes.NotFound:         {delivery.Refused, delivery.Refused},
		codes.Unavailable:      {delivery.Ours, delivery.Transport},
		codes.Unauthenticated:  {delivery.Ours, delivery.Ours},
	} {
		n, g := answering(noContent, publicAddress), &fakeGoogle{code: code}
		caller := n.caller(t, delivery.Options{Tokens: g, Publisher: g})
		token := caller.Do(t.Context(), granted(withToken("http://app.example", account, "")))
		publish := caller.Do(t.Context(), granted(pubSubTarget(target.PubSub{Topic: topic})))
		if token.Failure != want.token || publish.Failure != want.publish || len(n.dials()) > 0 {
			t.Errorf("%v: got %+v and %+v after dialling %v", code, token, publish, n.dials())
		}
	}
}

func TestAWithdrawnGrantOrAMissingServiceRefusesTheCall(t *testing.T) {
	for _, given := range []target.Target{withToken("http://app.example", account, ""), pubSubTarget(target.PubSub{Topic: topic}), {}} {
		n, g := answering(noContent, publicAddress), &fakeGoogle{}
		withdrawn := n.caller(t, delivery.Options{Tokens: g, Publisher: g}).Do(t.Context(), callTo(given))
		missing := n.caller(t, delivery.Options{}).Do(t.Context(), granted(given))
		if withdrawn.Failure != delivery.Refused || missing.Failure != delivery.Refused || g.calls+len(n.dials()) > 0 {
			t.Errorf("got %+v and %+v", withdrawn, missing)
		}
	}
}
