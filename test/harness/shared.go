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
	MainWith(m, shared, func(ctx context.Context, programs *Programs) (*Cluster, error) { return Start(ctx, programs) })
}

// MainWith is Main for a package that starts its cluster in its own way.
func MainWith(m *testing.M, shared **Cluster, start func(context.Context, *Programs) (*Cluster, error)) {
	if err := runTests(m, shared, start); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M, shared **Cluster, start func(context.Context, *Programs) (*Cluster, error)) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	programs, err := Prepare(ctx, os.Stderr)
	if err != nil {
		return err
	}
	cluster, err := start(ctx, programs)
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
