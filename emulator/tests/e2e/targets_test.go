package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
	"github.com/fairlane-scheduler/fairlane/emulator/stack"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/pubsub"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/span"
	"github.com/fairlane-scheduler/fairlane/shared/target"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func signatures(t *testing.T, s featureTest) {
	body := []byte("\x00\xff not text \r\n")
	to := s.sink.that(succeeds)
	to.HTTP.BodyBase64 = body
	var secrets []*webhooks.Webhook
	for rotation := range 3 {
		secret := try(s.api.RotateSigningSecret(t.Context(), s.name)).or(t).Secret
		secrets = append(secrets, try(webhooks.NewWebhook(secret)).or(t))
		s.submit(1, to, fire.Work{})
		c := s.sink.awaitSeen(s.name, rotation+1)[rotation]
		expect(t, bytes.Equal(c.body, body), "the body arrived as %q", c.body)
		for i, secret := range secrets {
			err := secret.Verify(c.body, c.header)
			expect(t, (err == nil) == (i >= rotation-1), "secret %d, after rotation %d: %v", i, rotation, err)
			expect(t, secret.Verify([]byte("another body"), c.header) != nil, "the signature does not cover the body")
		}
	}
}

func pubSubTarget(t *testing.T, s featureTest) {
	const topic = "projects/acme/topics/reports"
	try(s.api.PutTenant(t.Context(), s.name, wire.TenantSpec{Grants: target.Grants{Topics: []string{topic}}})).or(t)
	if s.system.PubSub == nil {
		must(t, pubsub.Provision(t.Context(), s.system.options.PubSubHost, topic, s.sink.url+string(succeeds)))
	}
	to := target.Target{PubSub: &target.PubSub{Topic: topic, Data: "daily", Attributes: map[string]string{"team": "billing"}}}
	key := s.submit(1, to, fire.Work{}).Jobs[0].Key
	s.awaitFire(key, fire.Succeeded, "")

	var push struct{ Message pubsub.Message }
	if s.system.PubSub == nil {
		must(t, json.Unmarshal(s.sink.awaitSeen(allTenants, 1)[0].body, &push))
	} else {
		push.Message = s.system.PubSub.Messages(topic)[0]
	}
	m := push.Message
	expect(t, string(m.Data) == "daily" && m.Attributes["team"] == "billing" && m.Attributes["webhook-id"] == key, "the message is %+v", m)
}

func TestBadTargetsCostOnlyTheirOwnSlots(t *testing.T) {
	const quota, submitted = 2, 5
	// repeat writes until the caller hangs up.
	repeat := func(conn net.Conn, start, more string, pause time.Duration) {
		for _, err := io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, more) {
			time.Sleep(pause)
		}
	}
	const ok = "HTTP/1.1 200 OK\r\n"
	bad := map[string]struct {
		answer func(net.Conn)
		stuck  bool // until its timeout
		ends   fire.State
	}{
		"hangs":            {func(c net.Conn) { _, _ = io.Copy(io.Discard, c) }, true, fire.Failed},
		"trickles-headers": {func(c net.Conn) { repeat(c, ok+"Slow: ", "z", 50*time.Millisecond) }, true, fire.Failed},
		"trickles-body":    {func(c net.Conn) { repeat(c, ok+"\r\n", "z", 50*time.Millisecond) }, true, fire.Failed},
		"endless-headers":  {func(c net.Conn) { repeat(c, ok, strings.Repeat("More: of the same header\r\n", 1000), 0) }, false, fire.Failed},
		"endless-body":     {func(c net.Conn) { repeat(c, ok+"\r\n", strings.Repeat("more of the same body\n", 1000), 0) }, true, fire.Failed},
		"resets":           {func(c net.Conn) { _ = c.(*net.TCPConn).SetLinger(0) }, false, fire.Failed},
	}
	onBothBackends(t, stack.Options{}, func(t *testing.T, s *system) {
		s.resize(t, quota*len(bad), 0)
		tenants, work := map[string]tenant{}, map[string]wire.Submission{}
		for name, b := range bad {
			to := rawTarget(t, b.answer)
			tenants[name] = newTenant(t, s.api, name, wire.TenantSpec{Quotas: wire.Quotas{InFlight: quota}})
			settings := quickRetries(1)
			if b.stuck {
				settings.Timeout = span.Duration(time.Second)
				tenants[name].awaitFire(tenants[name].submit(1, to, settings).Jobs[0].Key, b.ends, fire.Exhausted)
				settings.Timeout = span.Duration(2 * processtest.WaitTimeout)
			}
			work[name] = tenants[name].submit(submitted, to, settings)
		}

		for name, b := range bad {
			if b.stuck {
				tenants[name].awaitStatus("only its quota in flight", func(s wire.TenantStatus) bool {
					return s.InFlight == quota && s.Waiting == submitted-quota
				})
				continue
			}
			tenants[name].awaitBatch(work[name].Batch)
			for _, job := range work[name].Jobs {
				f := try(s.api.Fire(t.Context(), name, job.Key)).or(t)
				expect(t, f.State == b.ends && len(f.Attempts[0].Response) <= 1<<10, "want %s, got %+v", b.ends, f)
			}
		}
		// Every slot but those of the four stuck tenants is there for another.
		sink, free := newSink(t), quota*(len(bad)-4)
		good := newTenant(t, s.api, "good", wire.TenantSpec{})
		batch := good.submit(3*free, sink.that(holds), fire.Work{}).Batch
		sink.awaitHolding("good", free)
		sink.releaseAll()
		expect(t, good.awaitBatch(batch).Succeeded == int64(3*free), "not all of the good tenant's jobs succeeded")
	})
}

// rawTarget answers each call on its bare connection.
func rawTarget(t *testing.T, answer func(net.Conn)) target.Target {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		answer(conn)
	}))
	t.Cleanup(server.Close)
	return at(server.URL)
}
