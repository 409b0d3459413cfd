// Fairlane is the command line of the Fairlane job scheduler.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := &cobra.Command{Use: "fairlane", SilenceUsage: true}
	root.AddCommand(devCommand())
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func devCommand() *cobra.Command {
	o := stack.Options{
		AdminKey:    os.Getenv("FAIRLANE_ADMIN_KEY"),
		SpannerHost: os.Getenv("SPANNER_EMULATOR_HOST"), PubSubHost: os.Getenv("PUBSUB_EMULATOR_HOST"),
	}
	var sync bool
	cmd := &cobra.Command{Use: "dev", Short: "Run Fairlane on this machine", RunE: func(cmd *cobra.Command, _ []string) error {
		o.NoSync = !sync
		s, err := stack.Start(cmd.Context(), o)
		if err != nil {
			return err
		}
		defer s.Stop()
		fmt.Println("Fairlane is listening on", s.URL)
		<-cmd.Context().Done()
		return nil
	}}
	cmd.Flags().StringVar(&o.Addr, "addr", "127.0.0.1:8080", "where the API listens")
	cmd.Flags().StringVar(&o.Dir, "data", ".fairlane", "the data folder")
	cmd.Flags().StringVar((*string)(&o.Backend), "backend", "embedded", "embedded or google")
	cmd.Flags().DurationVar(&o.Grace, "grace", 0, "how late an instant may be before it is missed")
	cmd.Flags().BoolVar(&sync, "sync", true, "sync each commit to disk")
	return cmd
}
