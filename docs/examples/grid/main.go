// Grid shows three customers sharing a reporting grid of 40 worker processes.
// Start `fairlane dev`, and then from the same folder:
//
//	go run ./docs/examples/grid
//
// worker.go and grid.go are what a service of your own would need. story.go
// plays the customers and the operator.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/fairlane-scheduler/fairlane/shared/client"
)

var (
	keyFile   = flag.String("key-file", ".fairlane/admin.key", "holds the administrator's key, unless FAIRLANE_KEY is set")
	minute    = flag.Duration("minute", 200*time.Millisecond, "how long a minute of a report takes")
	heartbeat = flag.Duration("heartbeat-timeout", 6*time.Second, "how long a silent worker keeps its slot")
	isWorker  = flag.Bool("worker", false, "be one worker; the grid starts these itself")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("grid: ", err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if *isWorker {
		return work(ctx, os.Stdin, os.Stdout)
	}
	key := os.Getenv("FAIRLANE_KEY")
	if key == "" {
		text, err := os.ReadFile(*keyFile)
		if err != nil {
			return fmt.Errorf("start `fairlane dev` in this folder, or set FAIRLANE_URL and FAIRLANE_KEY: %w", err)
		}
		key = strings.TrimSpace(string(text))
	}
	return tell(ctx, client.New(cmp.Or(os.Getenv("FAIRLANE_URL"), "http://127.0.0.1:8080"), key))
}
