package tasks_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	cloudtasks "cloud.google.com/go/cloudtasks/apiv2"
	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fairlane-scheduler/fairlane/emulator/standins/faults"
	"github.com/fairlane-scheduler/fairlane/emulator/standins/tasks"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
)

const prefix = "projects/p/locations/l/queues/fl-"

type fixture struct {
	server *faults.Server
	client *cloud.Tasks
	url    string
}

func start(tb testing.TB, config tasks.Config, handler http.HandlerFunc) fixture {
	tb.Helper()
	endpoint := httptest.NewServer(handler)
	tb.Cleanup(endpoint.Close)
	server, err := tasks.Start(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	client, err := cloud.NewTasks(tb.Context(), cloud.TasksConfig{EmulatorHost: server.Host, QueuePrefix: prefix, URL: endpoint.URL})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { client.Close() })
	return fixture{server, client, endpoint.URL}
}

func (s fixture) enqueue(tb testing.TB, body string) {
	tb.Helper()
	if err := s.client.Enqueue(tb.Context(), "default", "on-time", []byte(body), time.Minute); err != nil {
		tb.Fatal(err)
	}
}

// create sends a valid request, as altered by change.
func (s fixture) create(t *testing.T, change func(*cloudtaskspb.CreateTaskRequest)) error {
	t.Helper()
	options, err := cloud.ClientOptions(s.server.Host)
	if err != nil {
		t.Fatal(err)
	}
	client, err := cloudtasks.NewClient(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	req := &cloudtaskspb.CreateTaskRequest{Parent: prefix + "q", Task: &cloudtaskspb.Task{
		MessageType: &cloudtaskspb.Task_HttpRequest{HttpRequest: &cloudtaskspb.HttpRequest{Url: s.url}},
	}}
	change(req)
	_, err = client.CreateTask(t.Context(), req)
	return err
}

func TestATaskIsRetriedWithTheDocumentedHeaders(t *testing.T) {
	seen := make(chan string, 3)
	s := start(t, tasks.Config{MinBackoff: time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fields := []string{r.Method, string(body)}
		for _, name := range []string{"QueueName", "TaskRetryCount", "TaskExecutionCount", "TaskPreviousResponse"} {
			fields = append(fields, r.Header.Get("X-CloudTasks-"+name))
		}
		if _, err := strconv.ParseFloat(r.Header.Get("X-CloudTasks-TaskETA"), 64); err != nil || r.Header.Get("X-CloudTasks-TaskName") == "" {
			t.Errorf("no ETA or name in %v", r.Header)
		}
		seen <- strings.Join(fields, " ")
		w.WriteHeader(map[string]int{"0": 503, "1": 404, "2": 204}[fields[3]])
	})
	s.enqueue(t, "ids")
	for _, want := range []string{"0 0 ", "1 0 503", "2 1 404"} {
		if got := <-seen; got != "POST ids fl-default-on-time "+want {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
	if stats := s.server.Stats(); stats.Accepted != 1 || stats.Failed != 2 {
		t.Errorf("got %+v", stats)
	}
}

func TestATaskWaitsForItsScheduleTime(t *testing.T) {
	arrived := make(chan time.Time, 1)
	s := start(t, tasks.Config{}, func(http.ResponseWriter, *http.Request) { arrived <- time.Now() })
	at := time.Now().Add(100 * time.Millisecond).Truncate(time.Microsecond)
	if err := s.create(t, func(r *cloudtaskspb.CreateTaskRequest) { r.Task.ScheduleTime = timestamppb.New(at) }); err != nil {
		t.Fatal(err)
	}
	if got := <-arrived; got.Before(at) {
		t.Errorf("arrived %v early", at.Sub(got))
	}
}

func TestLimits(t *testing.T) {
	s := start(t, tasks.Config{}, func(http.ResponseWriter, *http.Request) {})
	for field, change := range map[string]func(*cloudtaskspb.CreateTaskRequest){
		"parent":                 func(r *cloudtaskspb.CreateTaskRequest) { r.Parent = prefix + "on_time" },
		"task":                   func(r *cloudtaskspb.CreateTaskRequest) { r.Task.GetHttpRequest().Body = make([]byte, 1<<20) },
		"task.name":              func(r *cloudtaskspb.CreateTaskRequest) { r.Task.Name = r.Parent + "/tasks/a" },
		"task.http_request.url":  func(r *cloudtaskspb.CreateTaskRequest) { r.Task = nil },
		"task.dispatch_deadline": func(r *cloudtaskspb.CreateTaskRequest) { r.Task.DispatchDeadline = durationpb.New(14 * time.Second) },
		"task.schedule_time": func(r *cloudtaskspb.CreateTaskRequest) {
			r.Task.ScheduleTime = timestamppb.New(time.Now().AddDate(0, 0, 31))
		},
	} {
		if err := s.create(t, change); err == nil || !strings.Contains(err.Error(), "= "+field+":") {
			t.Errorf("%s: got %v", field, err)
		}
	}
	if stats := s.server.Stats(); stats != (faults.Stats{}) {
		t.Errorf("refused tasks were counted: %+v", stats)
	}
}

func TestFaultsChangeWhileRunningAndStopCancelsDeliveries(t *testing.T) {
	bodies, cancelled := make(chan string, 3), make(chan struct{}, 3)
	s := start(t, tasks.Config{Faults: faults.Plan{Drop: 1}}, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		<-r.Context().Done()
		cancelled <- struct{}{}
	})
	s.enqueue(t, "lost")
	s.server.SetFaults(faults.Plan{Duplicate: 1})
	s.enqueue(t, "twice")
	if got := <-bodies + " " + <-bodies; got != "twice twice" {
		t.Errorf("got %q", got)
	}
	if stats := s.server.Stats(); stats != (faults.Stats{Accepted: 2, Dropped: 1, Duplicated: 1, Pending: 2}) {
		t.Errorf("got %+v", stats)
	}
	s.server.Stop()
	<-cancelled
	<-cancelled
}

// BenchmarkLatency is the time from Enqueue to the handler, with the rate limit lifted.
func BenchmarkLatency(b *testing.B) {
	arrived := make(chan struct{}, 1)
	s := start(b, tasks.Config{Rate: 1e9}, func(http.ResponseWriter, *http.Request) { arrived <- struct{}{} })
	for b.Loop() {
		s.enqueue(b, "ids")
		<-arrived
	}
}
