// Package child runs a part of the benchmark in a process of its own. That is the a2apush binary, or
// this program again, with a role in its environment, answering calls on its standard input and output.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"runtime/pprof"
	"syscall"
	"time"
)

const roleVariable = "A2APUSH_BENCH_ROLE"

// None is the argument or answer of a call that has none.
type None struct{}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// Process is a running child.
type Process struct {
	role    string
	command *exec.Cmd
	client  *rpc.Client
}

// Start runs this program in a role. The child also ends if this process dies.
func Start(role string) (*Process, error) { return start(role) }

// StartNiced is [Start] at the lowest priority, which the child's own children inherit.
func StartNiced(role string) (*Process, error) { return start(role, "nice", "-n", "19") }

func start(role string, wrapper ...string) (*Process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	wrapper = append(wrapper, program)
	command := exec.Command(wrapper[0], wrapper[1:]...)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // an interrupt is the parent's to handle
	in, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &Process{role: role, command: command, client: rpc.NewClient(pipes{out, in})}, nil
}

// Call calls a method of the service that the child gave to [Serve].
func Call[Answer, Argument any](ctx context.Context, p *Process, method string, argument Argument) (Answer, error) {
	return call[Answer](ctx, p, "Role."+method, argument)
}

func call[Answer, Argument any](ctx context.Context, p *Process, method string, argument Argument) (none Answer, err error) {
	var answer Answer
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case done := <-p.client.Go(method, argument, &answer, nil).Done:
		if done.Error != nil {
			return none, fmt.Errorf("%s: %w", p.role, done.Error)
		}
		return answer, nil
	}
}

// PID returns the child's process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Profile starts the child's CPU profile. The file is complete once stop has returned.
func (p *Process) Profile(ctx context.Context, path string) (stop func() error, err error) {
	_, err = call[None](ctx, p, "Meter.StartProfile", path)
	return func() error {
		_, err := call[None](ctx, p, "Meter.StopProfile", None{})
		return err
	}, err
}

// Kill ends the child and waits for it.
func (p *Process) Kill() {
	kill(p.command)
	_ = p.client.Close()
}

func kill(command *exec.Cmd) {
	_ = command.Process.Kill() // it may have died
	_ = command.Wait()         // it reports the kill
}

// Role returns the role that this process was started in, or "" if it is no child.
func Role() string { return os.Getenv(roleVariable) }

// Serve answers the parent's calls with service's methods, which have the form that net/rpc
// wants. It exits the process when the parent goes away.
func Serve[Service any](service *Service) error {
	server := rpc.NewServer()
	if err := errors.Join(server.RegisterName("Role", service), server.RegisterName("Meter", &meter{})); err != nil {
		return err
	}
	server.ServeConn(pipes{lifeline{}, os.Stdout})
	return nil
}

// lifeline is standard input. Its end is not left to net/rpc, which would wait for calls under way.
type lifeline struct{}

func (lifeline) Read(p []byte) (int, error) {
	n, err := os.Stdin.Read(p)
	if err != nil {
		os.Exit(0)
	}
	return n, nil
}

type meter struct{ profile *os.File }

func (*meter) CPU(_ None, used *time.Duration) error {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	*used = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	return err
}

func (m *meter) StartProfile(path string, _ *None) (err error) {
	if m.profile, err = os.Create(path); err != nil {
		return err
	}
	return pprof.StartCPUProfile(m.profile)
}

func (m *meter) StopProfile(None, *None) error {
	pprof.StopCPUProfile()
	heap, err := os.Create(m.profile.Name() + ".heap")
	if err != nil {
		return err
	}
	return errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), m.profile.Close())
}
