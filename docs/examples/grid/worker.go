package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client/receiver"
)

// A report is the body of a job.
type report struct {
	Takes time.Duration `json:"takes"`
}

// An order is what the grid hands a worker.
type order struct {
	Report    report            `json:"report"`
	Callback  receiver.Callback `json:"callback"`
	Heartbeat time.Duration     `json:"heartbeat"`
}

// work is a worker process. It takes one order at a time, and talks to Fairlane
// itself, so that its death is seen as silence.
func work(ctx context.Context, orders io.Reader, finished io.Writer) error {
	for decoder := json.NewDecoder(orders); ; {
		var o order
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err := o.Callback.Run(ctx, o.Heartbeat, func(ctx context.Context) error {
			// The grid hears first, because Fairlane refills the slot as soon as it hears.
			defer fmt.Fprintln(finished)
			return o.Report.render(ctx)
		})
		if err != nil && ctx.Err() == nil {
			log.Print("worker: outcome not reported, so the report will run again: ", err)
		}
	}
}

// render stands for the real work.
func (r report) render(ctx context.Context) error {
	select {
	case <-time.After(r.Takes):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
