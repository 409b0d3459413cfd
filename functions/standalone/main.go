// Standalone runs the function that FUNCTION_TARGET names as a process of its
// own, on PORT, configured from the environment as it is when deployed.
package main

import (
	"cmp"
	"log"
	"os"

	"github.com/GoogleCloudPlatform/functions-framework-go/funcframework"

	_ "github.com/fairlane-scheduler/fairlane/functions"
)

func main() {
	if os.Getenv("FUNCTION_TARGET") == "" {
		log.Fatal("set FUNCTION_TARGET to dispatch, attempt, lateness or api")
	}
	// Only api checks who calls it, so listen on loopback unless told otherwise.
	log.Fatal(funcframework.StartHostPort(cmp.Or(os.Getenv("FAIRLANE_LISTEN"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "8080")))
}
