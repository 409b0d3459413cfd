package google

import "syscall"

// childAttributes gives the emulator its own process group, for killTree, and has it die with this
// process.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
