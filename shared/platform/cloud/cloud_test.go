package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"cloud.google.com/go/iam/credentials/apiv1/credentialspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// mock is Cloud Tasks and IAM Credentials on loopback. It fails with each of
// its failures in turn, and then succeeds.
type mock struct {
	cloudtaskspb.UnimplementedCloudTasksServer
	credentialspb.UnimplementedIAMCredentialsServer
	host string

	mu       sync.Mutex
	failures []codes.Code
	calls    int
	lastTask *cloudtaskspb.CreateTaskRequest
}

func startMock(t *testing.T, failures ...codes.Code) *mock {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m, server := &mock{host: listener.Addr().String(), failures: failures}, grpc.NewServer()
	cloudtaskspb.RegisterCloudTasksServer(server, m)
	credentialspb.RegisterIAMCredentialsServer(server, m)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return m
}

func (m *mock) answerLocked() error {
	if m.calls++; m.calls <= len(m.failures) {
		return status.Error(m.failures[m.calls-1], "as planned")
	}
	return nil
}

func (m *mock) CreateTask(_ context.Context, req *cloudtaskspb.CreateTaskRequest) (*cloudtaskspb.Task, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastTask = req
	return req.GetTask(), m.answerLocked()
}

func (m *mock) GenerateIdToken(_ context.Context, req *credentialspb.GenerateIdTokenRequest) (*credentialspb.GenerateIdTokenResponse, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.answerLocked()
	token := fmt.Sprintln(m.calls, req.GetName(), req.GetAudience(), req.GetIncludeEmail())
	return &credentialspb.GenerateIdTokenResponse{Token: strings.TrimSpace(token)}, err
}

func (m *mock) enqueue(t *testing.T, deadline time.Duration) (last *cloudtaskspb.CreateTaskRequest, calls int, err error) {
	t.Helper()
	tasks, err := NewTasks(t.Context(), TasksConfig{
		EmulatorHost: m.host, QueuePrefix: "projects/p/locations/l/queues/fl-", URL: "https://attempt.example", ServiceAccount: "invoker",
	})
	if err != nil {
		t.Fatal(err)
	}
	defer tasks.Close()
	err = tasks.Enqueue(t.Context(), "default", "on-time", []byte("ids"), deadline)
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastTask, m.calls, err
}

func TestEnqueue(t *testing.T) {
	for given, want := range map[time.Duration]time.Duration{
		0: 15 * time.Second, 20*time.Second + 1: 21 * time.Second, time.Hour: 30 * time.Minute,
	} {
		got, _, err := startMock(t).enqueue(t, given)
		task := got.GetTask()
		request, token := task.GetHttpRequest(), task.GetHttpRequest().GetOidcToken()
		if err != nil || got.GetParent() != "projects/p/locations/l/queues/fl-default-on-time" || task.GetName() != "" ||
			task.GetDispatchDeadline().AsDuration() != want || string(request.GetBody()) != "ids" || request.GetUrl() != "https://attempt.example" ||
			token.GetAudience() != request.GetUrl() || token.GetServiceAccountEmail() != "invoker" {
			t.Errorf("deadline %v: got %v, %v", given, got, err)
		}
	}
}

func TestEnqueueRetriesBriefly(t *testing.T) {
	for _, c := range []struct {
		failures []codes.Code
		calls    int
		want     codes.Code
	}{
		{[]codes.Code{codes.NotFound, codes.Unavailable}, 3, codes.OK},
		{[]codes.Code{codes.PermissionDenied}, 1, codes.PermissionDenied},
		{[]codes.Code{codes.NotFound, codes.NotFound, codes.NotFound, codes.NotFound}, 4, codes.NotFound},
	} {
		if _, calls, err := startMock(t, c.failures...).enqueue(t, time.Minute); calls != c.calls || status.Code(err) != c.want {
			t.Errorf("%v: got %v after %d calls", c.failures, err, calls)
		}
	}
}

func TestIDTokensAreSharedOnlyWhileFresh(t *testing.T) {
	tokens := NewIDTokens(startMock(t, codes.PermissionDenied).host)
	defer tokens.Close()
	now := time.Now()
	tokens.now = func() time.Time { return now }
	if tokens.client != nil {
		t.Error("the client was made before it was needed")
	}
	if _, err := tokens.IDToken(t.Context(), "a", "x"); status.Code(err) != codes.PermissionDenied {
		t.Errorf("got %v, want the service's refusal", err)
	}

	for _, step := range []struct {
		wait              time.Duration
		account, audience string
		serial            int
	}{
		{0, "a", "x", 2},
		{19 * time.Minute, "a", "x", 2},
		{0, "a", "y", 3},
		{0, "b", "x", 4},
		{time.Minute, "a", "x", 5},
		{2 * time.Hour, "a", "x", 6},
	} {
		now = now.Add(step.wait)
		want := fmt.Sprintf("%d projects/-/serviceAccounts/%s %s true", step.serial, step.account, step.audience)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				if got, err := tokens.IDToken(t.Context(), step.account, step.audience); err != nil || got != want {
					t.Errorf("got %q, %v; want %q", got, err, want)
				}
			})
		}
		callers.Wait()
	}
}

const pushed = `{"message":{"data":"aGk=","attributes":{"a":"b"},"messageId":"1","message_id":"1"},"subscription":"s","new":[]}`

func TestDecodePush(t *testing.T) {
	if data, err := DecodePush(strings.NewReader(pushed)); err != nil || string(data) != "hi" {
		t.Errorf("got %q, %v", data, err)
	}
	huge := `{"message":{"data":"` + strings.Repeat("A", maxPushSize) + `"}}`
	for _, body := range []string{"", "null", "{}", "[]", `{"message":{"data":"!"}}`, pushed[:20], huge} {
		if _, err := DecodePush(strings.NewReader(body)); err == nil {
			t.Errorf("%.40q was accepted", body)
		}
	}
}

func FuzzDecodePush(f *testing.F) {
	f.Add([]byte(pushed))
	f.Add([]byte(`{"message":null}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		if data, err := DecodePush(bytes.NewReader(input)); err != nil && data != nil {
			t.Errorf("got %q together with %v", data, err)
		}
		envelope, err := json.Marshal(map[string]map[string][]byte{"message": {"data": input}})
		if err != nil {
			t.Fatal(err)
		}
		if data, err := DecodePush(bytes.NewReader(envelope)); err != nil || !bytes.Equal(data, input) {
			t.Errorf("%q came back as %q, %v", input, data, err)
		}
	})
}
