//go:build unix

package google

import (
	"os"
	"syscall"
)

const scriptSuffix = ""

func killTree(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // it fails only if the group has ended
}
