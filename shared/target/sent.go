package target

import "context"

type sentKey struct{}

// OnSent returns a context in which a call reports that its request is on its
// way: it has its token and its connection. It may report more than once, or end
// without reporting.
func OnSent(ctx context.Context, report func()) context.Context {
	return context.WithValue(ctx, sentKey{}, report)
}

// ReportSent is how a caller makes that report.
func ReportSent(ctx context.Context) {
	if report, ok := ctx.Value(sentKey{}).(func()); ok {
		report()
	}
}
