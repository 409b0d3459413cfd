package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/fairlane-scheduler/fairlane/emulator/stack"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fairlane": func() { os.Exit(Main()) }})
}

// Each script has a Fairlane of its own in FAIRLANE_URL, and its echo target in ECHO.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			s, err := stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), NoSync: true})
			if err != nil {
				return err
			}
			env.Defer(s.Stop)
			env.Setenv("FAIRLANE_URL", s.URL)
			env.Setenv("FAIRLANE_KEY", s.AdminKey)
			env.Setenv("ECHO", s.EchoURL)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"until": until, "exits": exits, "capture": capture},
	})
}

// until PATTERN COMMAND... repeats a command until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		_ = ts.Exec(args[1], args[2:]...) // a failure may be what is awaited
		if pattern.MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr")) {
			return
		}
	}
	ts.Fatalf("the output never matched %q", args[0])
}

// exits CODE COMMAND... runs a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// capture VARIABLE PATTERN keeps the pattern's first group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("the output does not match %q", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		all = append(all, leaves(sub)...)
	}
	return all
}

func TestEveryOperationHasACommandWithAnExample(t *testing.T) {
	covered := map[string]bool{}
	for _, cmd := range leaves(rootCommand()) {
		for operation := range strings.FieldsSeq(cmd.Annotations[operationsKey]) {
			covered[operation] = true
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of its own: %q", cmd.CommandPath(), cmd.Example)
		}
	}
	s, err := stack.Start(t.Context(), stack.Options{Dir: t.TempDir(), NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Stop()
	response, err := http.Get(s.URL + "/v1/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var api struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.NewDecoder(response.Body).Decode(&api); err != nil {
		t.Fatal(err)
	}
	for _, methods := range api.Paths {
		for _, operation := range methods {
			if !covered[operation.OperationID] {
				t.Errorf("no command covers %s", operation.OperationID)
			}
			delete(covered, operation.OperationID)
		}
	}
	if len(covered) > 0 {
		t.Errorf("commands name operations that the API lacks: %v", covered)
	}
}
