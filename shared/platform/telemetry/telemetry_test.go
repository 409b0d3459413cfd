package telemetry

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/monitoring/apiv3/v2/monitoringpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/genproto/googleapis/api/metric"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
)

func record(m *Metrics) {
	due := time.Unix(1e9, 0)
	m.Round("p")
	m.RoundFailed("p")
	m.Attempts("p", []fire.Event{
		{Tenant: "acme", Class: fire.OnTime, Outcome: fire.Success, Due: due, Started: due.Add(20 * time.Millisecond), WithinQuota: true},
		{Tenant: "acme", Class: fire.OnTime, Outcome: fire.Success, Due: due, Started: due.Add(3 * time.Second)},
	})
	m.SetPool("p", &Gauges{
		Slots: 10, InFlight: [fire.Lanes]int{7}, Waiting: [fire.Lanes]int64{0, 4}, OldestAge: [fire.Lanes]time.Duration{0, 1500 * time.Millisecond},
		StuckFor: 40 * time.Second, Later: 6, StalledTriggers: 5, StalledTenants: 2,
		Backlog: 9, Deferred: map[Deferral]int64{{fire.TierCatchUp, fire.CatchUpCap}: 4},
	})
}

func TestPrometheus(t *testing.T) {
	m, handler, err := NewPrometheus()
	if err != nil {
		t.Fatal(err)
	}
	scrape := func() string {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return w.Body.String()
	}
	record(m)
	m.Flush(t.Context())
	got := scrape()
	for _, line := range []string{
		`fairlane_rounds{pool="p"} 1`,
		`fairlane_attempts{class="on-time",outcome="success",pool="p"} 2`,
		`fairlane_lateness_bucket{class="on-time",pool="p",le="0.025"} 1`,
		`fairlane_lateness_bucket{class="on-time",pool="p",le="5"} 2`,
		`fairlane_scheduled_lateness_bucket{pool="p",le="5"} 1`,
		`fairlane_failed_rounds{pool="p"} 1`,
		`fairlane_stuck_for{pool="p"} 40`,
		`fairlane_later{pool="p"} 6`,
		`fairlane_stalled_triggers{pool="p"} 5`,
		`fairlane_stalled_tenants{pool="p"} 2`,
		`fairlane_slots{pool="p"} 10`,
		`fairlane_in_flight{lane="on-time",pool="p"} 7`,
		`fairlane_waiting{lane="catch-up",pool="p"} 4`,
		`fairlane_oldest_age{lane="catch-up",pool="p"} 1.5`,
		`fairlane_backlog{pool="p"} 9`,
		`fairlane_deferred{pool="p",reason="catch_up_cap",tier="catch-up"} 4`,
	} {
		if !strings.Contains(got, line+"\n") {
			t.Errorf("no %s in:\n%s", line, got)
		}
	}
	m.SetPool("p", nil)
	if got := scrape(); strings.Contains(got, "fairlane_slots{") || strings.Contains(got, "acme") {
		t.Errorf("after the lease was given up:\n%s", got)
	}
}

// monitoringMock stands in for Cloud Monitoring.
type monitoringMock struct {
	monitoringpb.UnimplementedMetricServiceServer
	exports chan *monitoringpb.CreateTimeSeriesRequest
}

func (*monitoringMock) GetMetricDescriptor(context.Context, *monitoringpb.GetMetricDescriptorRequest) (*metric.MetricDescriptor, error) {
	return &metric.MetricDescriptor{}, nil
}

func (m *monitoringMock) CreateTimeSeries(_ context.Context, r *monitoringpb.CreateTimeSeriesRequest) (*emptypb.Empty, error) {
	m.exports <- r
	return &emptypb.Empty{}, nil
}

func TestCloudExportsInsideFlushAtMostEvery15Seconds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, mock := grpc.NewServer(), &monitoringMock{exports: make(chan *monitoringpb.CreateTimeSeriesRequest, 10)}
	monitoringpb.RegisterMetricServiceServer(server, mock)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	now := time.Now()
	instance := func() *Metrics {
		options, err := cloud.ClientOptions(listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		m, err := NewCloud(t.Context(), "project", "dispatch", options...)
		if err != nil {
			t.Fatal(err)
		}
		m.cloudExport.now = func() time.Time { return now }
		record(m)
		return m
	}
	m := instance()
	for i, wait := range []time.Duration{0, 14 * time.Second, time.Second} {
		now = now.Add(wait)
		m.Flush(t.Context())
		if want := []int{1, 1, 2}[i]; len(mock.exports) != want {
			t.Fatalf("%d exports after flush %d, want %d", len(mock.exports), i, want)
		}
	}
	first, kinds := <-mock.exports, map[string]string{}
	for _, series := range first.TimeSeries {
		kinds[strings.TrimPrefix(series.Metric.Type, "workload.googleapis.com/fairlane.")] = series.MetricKind.String()
	}
	want := map[string]string{
		"lateness": "CUMULATIVE", "attempts": "CUMULATIVE", "rounds": "CUMULATIVE", "scheduled_lateness": "CUMULATIVE", "failed_rounds": "CUMULATIVE",
		"stuck_for": "GAUGE", "later": "GAUGE", "stalled_triggers": "GAUGE", "stalled_tenants": "GAUGE",
		"slots": "GAUGE", "in_flight": "GAUGE", "waiting": "GAUGE", "oldest_age": "GAUGE", "backlog": "GAUGE", "deferred": "GAUGE",
	}
	if diff := cmp.Diff(want, kinds); diff != "" {
		t.Error(diff)
	}
	<-mock.exports
	now = now.Add(minExportInterval)
	if m.FlushLast(t.Context()); len(mock.exports) != 1 {
		t.Fatalf("%d exports as the process ends, want 1", len(mock.exports))
	}
	<-mock.exports
	instance().Flush(t.Context())
	a, b := first.TimeSeries[0].Resource, (<-mock.exports).TimeSeries[0].Resource
	if first.Name != "projects/project" || a.Type != "generic_task" || a.Labels["job"] != "dispatch" || a.Labels["task_id"] == b.Labels["task_id"] {
		t.Errorf("two instances wrote to %s as %v and %v", first.Name, a, b)
	}
}

func TestLoggerUsesCloudLoggingsFields(t *testing.T) {
	var line bytes.Buffer
	NewLogger(&line).Warn("two\nlines", "tenant", "acme")
	var got map[string]string
	if err := json.Unmarshal(line.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"time": got["time"], "severity": "WARNING", "message": "two\nlines", "tenant": "acme"}, got); diff != "" {
		t.Error(diff)
	}
}
