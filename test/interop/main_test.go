// Package interop tests Writ's real programs with MCP clients and servers that others wrote.
//
// All tests share one control plane and one manager, and each has its own namespace.
package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

var cluster *harness.Cluster

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	programs, err := harness.Prepare(ctx, os.Stderr)
	if err != nil {
		return err
	}
	if cluster, err = harness.Start(ctx, programs); err != nil {
		return err
	}
	status := make(chan int, 1)
	go func() { status <- m.Run() }()
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case code := <-status:
		if code != 0 {
			err = errors.New("some tests failed")
		}
	}
	return cluster.Stop(err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
