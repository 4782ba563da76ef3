package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

// Main is the TestMain of a package whose tests share one cluster, which it stores in shared.
func Main(m *testing.M, shared **Cluster) {
	if err := runTests(m, shared); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M, shared **Cluster) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	programs, err := Prepare(ctx, os.Stderr)
	if err != nil {
		return err
	}
	cluster, err := Start(ctx, programs)
	if err != nil {
		return err
	}
	*shared = cluster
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
