package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/fairlane-scheduler/fairlane/emulator/harness/processtest"
	"github.com/fairlane-scheduler/fairlane/shared/fire"
	"github.com/fairlane-scheduler/fairlane/shared/wire"
)

func TestInterruptStopsTheEmulators(t *testing.T) {
	t.Parallel()
	d := newDev(t)
	process := d.start("--backend", "google")
	acme := newTenant(t, d.api, "acme", wire.TenantSpec{})
	acme.awaitBatch(acme.submit(1, newSink(t).that(succeeds), fire.Work{}).Batch)
	verify(t, d.api, allTenants)
	children := descendants(t, strconv.Itoa(process.Pid))
	expect(t, len(children) >= 2, "dev has started only %v", children)

	must(t, process.Signal(os.Interrupt))
	must(t, process.Wait())
	for _, pid := range children {
		processtest.Await(t, func() error {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return errorUnless(err != nil || strings.Contains(string(stat), ") Z "), "left running: %s", stat)
		})
	}
}

func descendants(t *testing.T, pid string) (all []string) {
	for _, thread := range try(filepath.Glob("/proc/" + pid + "/task/*/children")).or(t) {
		children, _ := os.ReadFile(thread) // the thread may have ended
		for child := range strings.FieldsSeq(string(children)) {
			all = append(append(all, child), descendants(t, child)...)
		}
	}
	return all
}
