package client_test

import (
	"os/exec"
	"strings"
	"testing"
)

// A program that only submits or receives work must not compile the server's libraries.
func TestTheClientAndTheReceiverCompileFewModules(t *testing.T) {
	const mostModules = 6 // this one included
	for _, dir := range []string{".", "./receiver"} {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", dir).Output()
		if err != nil {
			t.Fatal(err)
		}
		modules := map[string]bool{}
		for line := range strings.Lines(string(listed)) {
			imported, module, _ := strings.Cut(strings.TrimSpace(line), " ")
			if module != "" {
				modules[module] = true
			}
			if imported == "net/http/httptest" || strings.Contains(imported, "grpc") || strings.Contains(imported, "protobuf") {
				t.Errorf("%s compiles %s", dir, imported)
			}
		}
		if len(modules) == 0 || len(modules) > mostModules {
			t.Errorf("%s compiles the modules %v, want 1 to %d", dir, modules, mostModules)
		}
	}
}
