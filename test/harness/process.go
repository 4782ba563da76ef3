package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// tetherScript becomes the program that its own name links to, and leaves a
// watcher which kills that program if the harness dies without stopping it, as
// on a test's timeout. Linux has a system call for this, but macOS has none.
const tetherScript = `#!/bin/sh
(
	while kill -0 $$ && kill -0 $PPID; do sleep 1; done
	kill -0 $PPID || kill -9 $$
) >/dev/null 2>&1 &
exec "${0%/*}/programs/${0##*/}" "$@"
`

// tether returns a stand-in for the program at path, which cannot outlive this process.
func (c *Cluster) tether(path string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := filepath.Base(path)
	script := c.path("run", "tether", name)
	if _, err := os.Stat(script); err == nil {
		return script, nil
	}
	programs := c.path("run", "tether", "programs")
	if err := os.MkdirAll(programs, 0o700); err != nil {
		return "", err
	}
	if err := os.Symlink(path, filepath.Join(programs, name)); err != nil {
		return "", err
	}
	// A fork while the script is open for writing would make it "busy" to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return script, writeFile(script, []byte(tetherScript), 0o700)
}

func (c *Cluster) openLog(name string) (*os.File, error) {
	if err := os.MkdirAll(c.path("logs"), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(c.LogFile(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// Command describes a long-running program.
type Command struct {
	// Name names the program's log.
	Name string
	Path string
	Args []string
	// Env is the program's whole environment.
	Env []string
	// Ready succeeds once the program is at work.
	Ready func(context.Context) error
}

// Process is a program that may be stopped and started again. It ends with its cluster.
type Process struct {
	Command
	cluster *Cluster

	mu      sync.Mutex
	current *incarnation
}

type incarnation struct {
	pid    int
	exited chan struct{}
	// err is set before exited closes.
	err error
}

// Run starts a program, and returns once it is ready.
func (c *Cluster) Run(ctx context.Context, command Command) (*Process, error) {
	p := &Process{Command: command, cluster: c}
	c.OnStop(p.Stop)
	return p, p.Start(ctx)
}

// Start starts the program again, with any extra arguments for this once, and
// returns when it is ready.
func (p *Process) Start(ctx context.Context, extraArgs ...string) error {
	started, err := p.launch(extraArgs)
	if err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		<-started.exited
		cancel(errors.Join(fmt.Errorf("it exited; see %s", p.cluster.LogFile(p.Name)), started.err))
	}()
	return Eventually(ctx, p.Name, p.Ready)
}

func (p *Process) launch(extraArgs []string) (*incarnation, error) {
	path, err := p.cluster.tether(p.Path)
	if err != nil {
		return nil, err
	}
	log, err := p.cluster.openLog(p.Name)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		return nil, errors.New("it was not stopped")
	}
	cmd := exec.Command(path, p.Args...)
	cmd.Args = append(cmd.Args, extraArgs...)
	cmd.Env = append([]string{}, p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own it misses the terminal's Ctrl-C, so that things stop in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := &incarnation{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		started.err = cmd.Wait()
		close(started.exited)
	}()
	p.current = started
	return started, nil
}

// Stop asks the program to end, and waits. It fails if the program had crashed,
// or ends badly. Stopping a stopped program does nothing.
func (p *Process) Stop() error {
	if err := p.end(syscall.SIGTERM); err != nil {
		return fmt.Errorf("%s did not end cleanly: %w", p.Name, err)
	}
	return nil
}

// Kill ends the program without warning, as a crash would.
func (p *Process) Kill() { _ = p.end(syscall.SIGKILL) }

func (p *Process) end(signal syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	running := p.current
	if running == nil {
		return nil
	}
	p.current = nil
	for _, signal := range []syscall.Signal{signal, syscall.SIGKILL} {
		select {
		case <-running.exited:
			// Its id may be another's by now.
			return running.err
		default:
			_ = syscall.Kill(-running.pid, signal)
		}
		select {
		case <-running.exited:
		case <-time.After(time.Minute):
		}
	}
	<-running.exited
	return running.err
}

// Restart stops the program and starts it again.
func (p *Process) Restart(ctx context.Context, extraArgs ...string) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start(ctx, extraArgs...)
}

// PID is the id of the running program.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current.pid
}

// Pause freezes the running program for a while, as a starved node would.
func (p *Process) Pause(duration time.Duration) error {
	pid := p.PID()
	err := syscall.Kill(pid, syscall.SIGSTOP)
	time.Sleep(duration)
	return errors.Join(err, syscall.Kill(pid, syscall.SIGCONT))
}
