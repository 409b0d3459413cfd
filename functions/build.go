package functions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/fairlane-scheduler/fairlane/functions/api"
	"github.com/fairlane-scheduler/fairlane/functions/api/console"
	"github.com/fairlane-scheduler/fairlane/functions/attempt"
	"github.com/fairlane-scheduler/fairlane/functions/dispatch"
	latenessfunction "github.com/fairlane-scheduler/fairlane/functions/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/engine/dispatcher"
	"github.com/fairlane-scheduler/fairlane/shared/engine/fair"
	"github.com/fairlane-scheduler/fairlane/shared/engine/lifecycle"
	"github.com/fairlane-scheduler/fairlane/shared/engine/maintenance"
	"github.com/fairlane-scheduler/fairlane/shared/engine/runner"
	"github.com/fairlane-scheduler/fairlane/shared/platform/cloud"
	"github.com/fairlane-scheduler/fairlane/shared/platform/delivery"
	"github.com/fairlane-scheduler/fairlane/shared/platform/telemetry"
	"github.com/fairlane-scheduler/fairlane/shared/service/access"
	"github.com/fairlane-scheduler/fairlane/shared/service/budget"
	"github.com/fairlane-scheduler/fairlane/shared/service/control"
	"github.com/fairlane-scheduler/fairlane/shared/service/lateness"
	"github.com/fairlane-scheduler/fairlane/shared/storage/store"
	"github.com/fairlane-scheduler/fairlane/shared/storage/table"
)

// Host is what the process that runs a function provides, and keeps ownership of.
type Host struct {
	DB         table.DB
	Metrics    *telemetry.Metrics // may be nil
	Timing     dispatcher.Timing
	ClaimLease time.Duration
	Order      fair.Order
}

// Function is a handler, and the clients that it has opened.
type Function struct {
	http.Handler
	closers []io.Closer
}

// Close closes the function's clients.
func (f *Function) Close() error {
	var errs []error
	for _, c := range f.closers {
		errs = append(errs, c.Close())
	}
	return errors.Join(errs...)
}

type closerFunc func()

func (f closerFunc) Close() error { f(); return nil }

// builder wires one function.
type builder struct {
	Settings
	*Function
	host      Host
	store     lifecycle.Store
	publisher *cloud.Publisher
	announce  lifecycle.PublishEvents
}

// Build connects one function to Cloud Tasks and Pub/Sub, or to their emulators.
func Build(ctx context.Context, name Name, settings Settings, host Host) (_ *Function, err error) {
	if err := settings.validate(name); err != nil {
		return nil, err
	}
	b := &builder{Settings: settings, Function: &Function{}, host: host, store: lifecycle.Store{DB: store.GuardFormat(host.DB), Rules: settings.rules()}}
	if name != Lateness {
		if b.publisher, err = cloud.NewPublisher(ctx, b.Project, b.PubSubEmulator); err != nil {
			return nil, err
		}
		b.closers = append(b.closers, b.publisher)
		b.announce = (&lateness.Publisher{Send: func(ctx context.Context, message []byte) error {
			return b.publisher.Publish(ctx, b.EventsTopic, message, nil)
		}}).Publish
	}
	switch name {
	case Dispatch:
		b.Handler, err = b.dispatch(ctx)
	case Attempt:
		b.Handler, err = b.attempt()
	case Lateness:
		b.Handler = latenessfunction.New(latenessfunction.Config{Store: b.store, Metrics: host.Metrics})
	case API:
		b.Handler, err = b.api(ctx)
	default:
		err = fmt.Errorf("no function is named %q", name)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b.Function, nil
}

func (b *builder) dispatch(ctx context.Context) (http.Handler, error) {
	queues, err := cloud.NewTasks(ctx, cloud.TasksConfig{
		EmulatorHost: b.TasksEmulator, QueuePrefix: b.QueuePrefix, URL: b.AttemptURL, ServiceAccount: b.TaskAccount,
	})
	if err != nil {
		return nil, err
	}
	b.closers = append(b.closers, queues)
	return dispatch.New(&dispatcher.Dispatcher{
		Store: b.store, Queues: queues, Publish: b.announce, Metrics: b.host.Metrics, Timing: b.host.Timing, Order: b.host.Order,
		CheckAPI: maintenance.CheckAPIAt(b.APIURL, http.DefaultClient),
	}), nil
}

func (b *builder) attempt() (http.Handler, error) {
	sealer, err := NewSealer(b.SealKey)
	if err != nil {
		return nil, err
	}
	options := delivery.Options{Policy: b.policy(), Publisher: b.publisher}
	if !b.emulated() {
		tokens := cloud.NewIDTokens("")
		options.Tokens, b.closers = tokens, append(b.closers, tokens)
	}
	caller := delivery.NewCaller(options)
	b.closers = append(b.closers, closerFunc(caller.Close))
	return attempt.New(&runner.Runner{
		Store: b.store, Sealer: sealer, Caller: caller, Publish: b.announce, APIURL: b.APIURL, Lease: b.host.ClaimLease,
	}), nil
}

func (b *builder) api(ctx context.Context) (http.Handler, error) {
	sealer, err := NewSealer(b.SealKey)
	if err != nil {
		return nil, err
	}
	config := api.Config{
		Service:  &control.Service{Store: b.store, Sealer: sealer, Policy: b.policy(), DeployedPools: b.Pools},
		AdminKey: b.AdminKey, AdminEmails: b.AdminEmails, URL: b.APIURL, RateLimit: b.rateLimit(), Budget: budget.New(),
		Publish: func(ctx context.Context, events *store.EventBatch) { b.announce(ctx, []*store.EventBatch{events}) },
	}
	if !b.emulated() {
		if config.IDTokens, err = access.GoogleIDTokens(ctx, &http.Client{Timeout: 10 * time.Second}); err != nil {
			return nil, err
		}
	}
	return console.New(console.Config{API: api.New(config), Auth: config.Authenticator(), Sealer: sealer, URL: b.APIURL, Budget: config.Budget}), nil
}
