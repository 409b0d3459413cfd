package telemetry

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	monitoring "github.com/GoogleCloudPlatform/opentelemetry-operations-go/exporter/metric" //nolint:staticcheck // see NewCloud
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"google.golang.org/api/option"
)

const (
	exportInterval = 15 * time.Second
	exportTimeout  = 5 * time.Second
	// Cloud Monitoring refuses points of one series that are closer than this.
	minExportInterval = 5 * time.Second
)

// cloudExport sends metrics only when it is asked to, since a function has no CPU between requests.
type cloudExport struct {
	reader   *sdk.ManualReader
	exporter sdk.Exporter
	now      func() time.Time

	mu   sync.Mutex // held for the length of an export
	last time.Time
}

// NewCloud returns metrics that Flush sends to Cloud Monitoring. Each instance
// is a generic_task of its own, since two may not write to one series.
//
// Google has deprecated this exporter in favour of OTLP, which stores metrics
// under other names than those that the dashboard and the alerts query.
func NewCloud(ctx context.Context, project, function string, client ...option.ClientOption) (*Metrics, error) {
	//nolint:staticcheck // see above
	exporter, err := monitoring.New(monitoring.WithContext(ctx), monitoring.WithProjectID(project),
		monitoring.WithMonitoringClientOptions(client...), monitoring.WithFilteredResourceAttributes(monitoring.NoAttributes))
	if err != nil {
		return nil, fmt.Errorf("make the Cloud Monitoring exporter: %w", err)
	}
	reader := sdk.NewManualReader()
	m, err := newMetrics(sdk.WithReader(reader), sdk.WithResource(resource.NewSchemaless(
		attribute.String("service.namespace", "fairlane"),
		attribute.String("service.name", function),
		attribute.String("service.instance.id", rand.Text()),
	)))
	m.cloudExport = &cloudExport{reader: reader, exporter: exporter, now: time.Now}
	return m, err
}

// Flush exports if 15 s have passed since the last export, and is otherwise
// free. Call it inside a request. An export may take up to 5 s, and one that
// fails is logged: totals are cumulative, so the next makes up for it.
func (m *Metrics) Flush(ctx context.Context) {
	if m == nil || m.cloudExport == nil || !m.cloudExport.mu.TryLock() {
		return
	}
	defer m.cloudExport.mu.Unlock()
	if m.cloudExport.now().Sub(m.cloudExport.last) >= exportInterval {
		m.cloudExport.export(ctx)
	}
}

// FlushLast exports what has been recorded since the last export, as the process
// ends. It waits up to 5 s for minExportInterval to pass, and so takes at most 10 s.
func (m *Metrics) FlushLast(ctx context.Context) {
	if m == nil || m.cloudExport == nil {
		return
	}
	m.cloudExport.mu.Lock()
	defer m.cloudExport.mu.Unlock()
	time.Sleep(m.cloudExport.last.Add(minExportInterval).Sub(m.cloudExport.now()))
	m.cloudExport.export(ctx)
}

func (e *cloudExport) export(ctx context.Context) {
	e.last = e.now()
	ctx, cancel := context.WithTimeout(ctx, exportTimeout)
	defer cancel()
	var collected metricdata.ResourceMetrics
	err := e.reader.Collect(ctx, &collected)
	if err == nil {
		err = e.exporter.Export(ctx, &collected)
	}
	if err != nil {
		slog.ErrorContext(ctx, "metrics not exported", "error", err)
	}
}
