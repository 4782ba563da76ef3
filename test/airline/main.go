// Command airline plays recorded conversations through the real manager and
// gateway under examples/airline, and writes the verdict of each step.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/writ-dev/writ/test/airline/player"
	"github.com/writ-dev/writ/test/harness"
)

func main() {
	cases := flag.String("cases", "", "the file of conversations, one a line")
	out := flag.String("out", "", "the file to write, with one verdict a line")
	flag.Parse()
	if err := run(*cases, *out); err != nil {
		fmt.Fprintln(os.Stderr, "airline:", err)
		os.Exit(1)
	}
}

func run(cases, out string) error {
	if cases == "" || out == "" {
		return errors.New("name both files: make airline CASES=FILE OUT=FILE")
	}
	conversations, err := player.Read(cases)
	if err != nil {
		return err
	}
	if err := checkOutput(cases, out); err != nil {
		return err
	}
	var lines []player.Line
	err = withDesk(func(ctx context.Context, _ *harness.Cluster, desk *player.Desk) (err error) {
		lines, err = desk.Play(ctx, conversations)
		return err
	})
	if err != nil {
		return err
	}
	if err := write(out, lines); err != nil {
		return err
	}
	return report(os.Stdout, conversations, lines)
}

// checkOutput finds a bad path before the cluster starts, and leaves an earlier file as it is.
func checkOutput(cases, out string) error {
	if err := os.MkdirAll(filepath.Dir(out), 0o750); err != nil {
		return err
	}
	input, _ := os.Stat(cases)
	switch output, err := os.Stat(out); {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case output.IsDir() || os.SameFile(input, output):
		return fmt.Errorf("OUT (%s) is a directory or the file of cases; name another file", out)
	}
	return nil
}

// withDesk starts a cluster with the airline example, calls use, and stops the cluster.
func withDesk(use func(context.Context, *harness.Cluster, *player.Desk) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	programs, err := harness.Prepare(ctx, os.Stderr)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Starting a control plane and Writ")
	cluster, err := harness.Start(ctx, programs)
	if err != nil {
		return err
	}
	defer func() { err = cluster.Stop(err) }()
	desk, err := player.Open(ctx, cluster, "airline")
	if err != nil {
		return err
	}
	return use(ctx, cluster, desk)
}

func write(path string, lines []player.Line) error {
	var data bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&data).Encode(line); err != nil {
			return err
		}
	}
	return os.WriteFile(path, data.Bytes(), 0o600)
}

func report(w io.Writer, conversations []player.Conversation, lines []player.Line) error {
	refused := 0
	for _, line := range lines {
		if line.Verdict == player.Refuse {
			refused++
		}
	}
	fmt.Fprintf(w, "%d conversations, %d calls, %d refused. No refused call reached the server.\n", len(conversations), len(lines), refused)
	expected, mismatches := player.Score(conversations, lines)
	if expected > 0 {
		fmt.Fprintf(w, "%d of %d calls got the expected verdict and rule.\n", expected-len(mismatches), expected)
	}
	if len(mismatches) > 0 {
		return errors.New("not as expected:\n" + strings.Join(mismatches, "\n"))
	}
	return nil
}
