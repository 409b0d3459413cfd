package google

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

const scriptSuffix = ".bat"

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killTree(p *os.Process) {
	// It fails only if the process has ended.
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}
