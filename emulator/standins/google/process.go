package google

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"
)

const (
	startTimeout = time.Minute
	pollInterval = 10 * time.Millisecond
	// keptOutput is how many bytes of an emulator's output are shown if it fails to start.
	keptOutput = 2 << 10
)

// Process is a running emulator.
type Process struct {
	// Host is its loopback host:port.
	Host string

	process *os.Process
	exited  chan struct{}
	stop    sync.Once
}

// StartSpanner starts an empty Spanner emulator. ctx bounds only the start.
func StartSpanner(ctx context.Context) (*Process, error) {
	program, err := findProgram("Spanner", "bin/cloud_spanner_emulator/emulator_main")
	if err != nil {
		return nil, err
	}
	return start(ctx, program, func(port string) []string {
		// By default the emulator sometimes aborts the open transaction. Leave that on: without it,
		// a client that is killed in a transaction would keep the database locked for good.
		return []string{"--host_port=127.0.0.1:" + port}
	})
}

// StartPubSub starts an empty Pub/Sub emulator. ctx bounds only the start.
func StartPubSub(ctx context.Context) (*Process, error) {
	program, err := findProgram("Pub/Sub", "platform/pubsub-emulator/bin/cloud-pubsub-emulator"+scriptSuffix)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("java"); err != nil && os.Getenv("JAVA_HOME") == "" {
		return nil, fmt.Errorf("the Pub/Sub emulator needs Java, which is %w", ErrNotInstalled)
	}
	return start(ctx, program, func(port string) []string {
		return []string{"--host=127.0.0.1", "--port=" + port}
	})
}

// Stop kills the emulator with its children, and waits for it to end.
func (p *Process) Stop() {
	p.stop.Do(func() {
		select {
		case <-p.exited: // do not kill: another process may have its ID by now
		default:
			killTree(p.process)
		}
	})
	<-p.exited
}

func start(ctx context.Context, program string, arguments func(port string) []string) (*Process, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	var output tail
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, arguments(port)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = &output, &output, childAttributes(), time.Second

	p := &Process{Host: net.JoinHostPort("127.0.0.1", port), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// Linux sends Pdeathsig when the thread that started the child ends, so keep this thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // it only ever ends by failing or being killed
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.process = cmd.Process
	if err := p.awaitPort(ctx); err != nil {
		p.Stop()
		return nil, fmt.Errorf("start %s: %w (%v); its output: %s", program, err, cmd.ProcessState, output.data)
	}
	return p, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (p *Process) awaitPort(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Host); err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended before listening on %s", p.Host)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-keptOutput):]
	return len(p), nil
}
