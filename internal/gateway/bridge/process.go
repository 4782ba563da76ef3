package bridge

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// exitGrace is how long a server has to exit after its input is closed, and again after SIGTERM.
const exitGrace = 2 * time.Second

// process is a running server. The pipes are its own and not exec's, because Wait would close those before all is read.
type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File
	exited                chan struct{}
}

func findProgram(config Config) error {
	if len(config.Command) == 0 {
		return errors.New("name the server's command after --")
	}
	program := config.Command[0]
	if config.Dir != "" && filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = config.Dir + string(filepath.Separator) + program
	}
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("the server cannot be started: %w", err)
	}
	return nil
}

func startProcess(config Config) (*process, error) {
	stdin, toStdin, errIn := os.Pipe()
	fromStdout, stdout, errOut := os.Pipe()
	fromStderr, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd := exec.Command(config.Command[0], config.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = config.Dir, config.Env, ownGroup()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	err := errors.Join(errIn, errOut, errErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(toStdin, fromStdout, fromStderr)
		return nil, err
	}
	p := &process{cmd: cmd, stdin: toStdin, stdout: fromStdout, stderr: fromStderr, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		close(p.exited)
	}()
	return p, nil
}

// stop ends the process as MCP asks a client to, and then any children that it left.
func (p *process) stop() {
	closeAll(p.stdin)
	if !closesWithin(p.exited, exitGrace) {
		terminateGroup(p.cmd.Process)
		closesWithin(p.exited, exitGrace)
	}
	killGroup(p.cmd.Process)
	<-p.exited
}

func closesWithin(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // A pipe has nothing to flush.
	}
}
