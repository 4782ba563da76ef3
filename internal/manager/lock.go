package manager

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	ctrl "sigs.k8s.io/controller-runtime"
)

// lockDataDir waits until no other manager serves from a directory. Kubernetes
// starts a deleted pod's successor while that pod still runs, on the same volume.
func lockDataDir(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	type outcome struct {
		unlock func()
		err    error
	}
	locked := make(chan outcome, 1)
	go func() {
		unlock, err := lockedfile.MutexAt(filepath.Join(dir, "manager.lock")).Lock()
		locked <- outcome{unlock, err}
	}()
	for notice := time.After(time.Second); ; {
		select {
		case got := <-locked:
			return got.unlock, got.err
		case <-notice:
			ctrl.Log.Info("Waiting for the other manager on this SQLite ledger to stop; only PostgreSQL allows replicas", "dir", dir)
		case <-ctx.Done():
			return nil, fmt.Errorf("another manager still serves from %s: %w", dir, ctx.Err())
		}
	}
}
