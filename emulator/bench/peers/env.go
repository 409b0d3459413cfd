package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// An Env owns one run's scratch folder, servers and clean-up.
type Env struct {
	Dir     string
	cleanup []func()
}

func newEnv() (*Env, error) {
	dir, err := os.MkdirTemp("", "peers-run-")
	return &Env{Dir: dir}, err
}

// Defer adds a step to Close; steps run in reverse order.
func (e *Env) Defer(f func()) { e.cleanup = append(e.cleanup, f) }

func (e *Env) Close() {
	for _, f := range slices.Backward(e.cleanup) {
		f()
	}
	os.RemoveAll(e.Dir)
}

// Serve starts a server and polls ready for up to 30 s. Close ends that one
// process with the stop signal; so does the kernel if the harness dies.
func (e *Env) Serve(ctx context.Context, cmd *exec.Cmd, stop syscall.Signal, ready func(context.Context) error) error {
	out, err := os.Create(filepath.Join(e.Dir, "server.log"))
	if err != nil {
		return err
	}
	defer out.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = e.Dir, out, out
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = stop
	if err := cmd.Start(); err != nil {
		return err
	}
	e.Defer(func() {
		_ = cmd.Process.Signal(stop) // it may have ended already
		defer time.AfterFunc(3*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
	})
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		time.Sleep(200 * time.Millisecond)
		if err = ready(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s not ready: %v\n%s", cmd.Args[0], err, e.LogTail())
}

// LogTail returns the end of the server's output.
func (e *Env) LogTail() []byte {
	text, _ := os.ReadFile(filepath.Join(e.Dir, "server.log"))
	return text[max(0, len(text)-2000):]
}

// freePort returns an unused loopback port.
func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	_, port, err := net.SplitHostPort(l.Addr().String())
	return port, err
}

// moduleVersion returns the version of a dependency linked into this program.
func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range info.Deps {
			if m.Path == path {
				return m.Version
			}
		}
	}
	return "unknown"
}
