// Fairlane is the command line of the Fairlane job scheduler.
package main

import (
	"os"

	"github.com/fairlane-scheduler/fairlane/infra/fairlane/internal/cli"
)

func main() { os.Exit(cli.Main()) }
