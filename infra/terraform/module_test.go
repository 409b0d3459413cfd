package terraform_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/prerequisite"
)

func TestModule(t *testing.T) {
	w := newWorkspace(t, "shared/storage/store/ddl")

	t.Run("fmt", func(t *testing.T) {
		w.run(t, "terraform", "fmt", "-check", "-diff", "-recursive")
	})
	t.Run("validate", func(t *testing.T) {
		// The example calls the module, so this validates both.
		w.run(t, "terraform", "-chdir=example", "init", "-backend=false")
		w.run(t, "terraform", "-chdir=example", "validate")
	})
	t.Run("tflint", func(t *testing.T) {
		if _, err := exec.LookPath("tflint"); err != nil {
			prerequisite.Missing(t, "tflint, which conda-forge has")
		}
		w.run(t, "tflint", "--recursive", "--config="+filepath.Join(w.module, ".tflint.hcl"))
	})
	t.Run("test", func(t *testing.T) {
		if report := string(w.run(t, "terraform", "test")); strings.Contains(report, " 0 passed") {
			t.Errorf("no test ran:\n%s", report)
		}
	})
}
