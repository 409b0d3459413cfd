package pubsub_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/googletest"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/pubsub"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
)

const (
	events  = "projects/local/topics/events"
	reports = "projects/local/topics/reports"
)

func serve(tb testing.TB, handler http.HandlerFunc) string {
	endpoint := httptest.NewServer(handler)
	tb.Cleanup(endpoint.Close)
	return endpoint.URL
}

// collect serves an endpoint that acknowledges each push and passes on its data.
func collect(tb testing.TB) (string, <-chan string) {
	pushed := make(chan string, 10)
	return serve(tb, func(_ http.ResponseWriter, r *http.Request) {
		data, err := cloud.DecodePush(r.Body)
		if err != nil {
			tb.Error(err)
		}
		pushed <- string(data)
	}), pushed
}

func connect(tb testing.TB, host string) *cloud.Publisher {
	tb.Helper()
	publisher, err := cloud.NewPublisher(tb.Context(), "local", host)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { publisher.Close() })
	return publisher
}

func start(tb testing.TB, config pubsub.Config) (*pubsub.Server, *cloud.Publisher) {
	tb.Helper()
	server, err := pubsub.Start(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	return server, connect(tb, server.Host)
}

func publish(tb testing.TB, publisher *cloud.Publisher, topic, data string) {
	tb.Helper()
	if err := publisher.Publish(tb.Context(), topic, []byte(data), map[string]string{"kind": "test"}); err != nil {
		tb.Fatal(err)
	}
}

func TestAPushIsRetriedUntilItIsADeadLetter(t *testing.T) {
	seen := make(chan string, 10)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var envelope struct {
			Message         map[string]any
			Subscription    string
			DeliveryAttempt int
		}
		if err := json.NewDecoder(r.Body).Decode(&envelope); err != nil {
			t.Error(err)
		}
		m := envelope.Message
		if m["publishTime"] == nil || m["publishTime"] != m["publish_time"] {
			t.Errorf("publish times are missing from %v", m)
		}
		seen <- fmt.Sprintln(m["data"], m["attributes"], m["messageId"], m["message_id"], envelope.Subscription, envelope.DeliveryAttempt)
		w.WriteHeader(http.StatusPartialContent) // a 2xx that does not acknowledge
	})
	server, publisher := start(t, pubsub.Config{Push: map[string]string{events: url}, MaxAttempts: 3, MinBackoff: time.Millisecond})
	publish(t, publisher, events, "hi")
	for attempt := 1; attempt <= 3; attempt++ {
		if got, want := <-seen, fmt.Sprintln("aGk= map[kind:test] 1 1 projects/local/subscriptions/events-push", attempt); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for poll := time.Tick(time.Millisecond); server.Stats().Pending > 0; {
		<-poll
	}
	if stats := server.Stats(); stats != (pubsub.Stats{Published: 1, Stats: faults.Stats{Accepted: 1, Failed: 3, Abandoned: 1}}) {
		t.Errorf("got %+v", stats)
	}
}

func TestFaultsChangeWhileRunning(t *testing.T) {
	url, pushed := collect(t)
	server, publisher := start(t, pubsub.Config{Push: map[string]string{events: url}, Faults: faults.Plan{Drop: 1}})
	publish(t, publisher, events, "lost")
	server.SetFaults(faults.Plan{Duplicate: 1})
	publish(t, publisher, "events", "twice")
	if got := <-pushed + " " + <-pushed; got != "twice twice" || server.Stats().Dropped != 1 {
		t.Errorf("got %q with %+v", got, server.Stats())
	}
}

func TestOtherTopicsKeepTheirLastMessages(t *testing.T) {
	server, publisher := start(t, pubsub.Config{})
	for i := range 1001 {
		publish(t, publisher, reports, strconv.Itoa(i))
	}
	kept := server.Messages(reports)
	if len(kept) != 1000 || string(kept[0].Data) != "1" || kept[0].Attributes["kind"] != "test" || server.Messages(events) != nil {
		t.Errorf("kept %d messages, starting with %+v", len(kept), kept[0])
	}
}

func TestLimits(t *testing.T) {
	server, publisher := start(t, pubsub.Config{})
	many := map[string]string{}
	for i := range 101 {
		many[strconv.Itoa(i)] = ""
	}
	for name, err := range map[string]error{
		"bad topic":       publisher.Publish(t.Context(), "topics/x", []byte("x"), nil),
		"empty":           publisher.Publish(t.Context(), reports, nil, nil),
		"large":           publisher.Publish(t.Context(), reports, make([]byte, 10_000_000), nil),
		"many attributes": publisher.Publish(t.Context(), reports, nil, many),
		"long attribute":  publisher.Publish(t.Context(), reports, nil, map[string]string{"a": strings.Repeat("x", 1025)}),
	} {
		if status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if stats := server.Stats(); stats != (pubsub.Stats{}) {
		t.Errorf("refused messages were counted: %+v", stats)
	}
}

func TestProvisionOnGooglesEmulator(t *testing.T) {
	host := googletest.PubSub(t)
	// The second run finds everything there, as after a restart on another port.
	old, pushedToOld := collect(t)
	current, pushed := collect(t)
	for _, url := range []string{old, current} {
		if err := pubsub.Provision(t.Context(), host, events, url); err != nil {
			t.Fatal(err)
		}
	}
	publish(t, connect(t, host), events, "hi")
	select {
	case got := <-pushed:
		if got != "hi" {
			t.Errorf("got %q", got)
		}
	case <-pushedToOld:
		t.Error("the push went to the old endpoint")
	}
}

// BenchmarkLatency is the time from Publish to the handler.
func BenchmarkLatency(b *testing.B) {
	url, pushed := collect(b)
	_, publisher := start(b, pubsub.Config{Push: map[string]string{events: url}})
	for b.Loop() {
		publish(b, publisher, events, "event")
		<-pushed
	}
}
