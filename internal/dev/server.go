// Package dev serves one Release on a laptop: the manager's services and the gateway in one process, on a ledger that
// is thrown away.
package dev

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/manager/uplinkserver"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/uplink"
)

const sweepPeriod = 2 * time.Second

// Config is all that a Server would otherwise read from a cluster.
type Config struct {
	// Release is the Release's name.
	Release  string
	Identity *spec.Identity
	Pin      *pack.Pin
	// Connections are keyed by capability id, and Gates have their ids filled in.
	Connections map[string]spec.Connection
	Gates       []spec.Gate
	Secrets     map[spec.SecretKeyRef]string
}

// Server is safe for concurrent use.
type Server struct {
	dir      string
	services *services.Set
	manager  *uplinkserver.Server
	cluster  *cluster
	printer  *printer
	traffic  *traffic
	log      *slog.Logger
}

// Open creates a ledger in a temporary directory, which Close removes. Decisions and questions are written to out,
// each with one call of Write.
func Open(ctx context.Context, config Config, out io.Writer, log *slog.Logger) (*Server, error) {
	keys, err := keyring.NewKeys()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "writ-dev-")
	if err != nil {
		return nil, err
	}
	ledger, err := services.OpenLedger(ctx, services.LedgerOptions{
		Options: store.Options{Path: filepath.Join(dir, "ledger.db")}, Keys: keys, Checkpoints: &checkpoints{},
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s := &Server{dir: dir, cluster: &cluster{}, log: log}
	s.printer = &printer{out: out, cluster: s.cluster}
	s.traffic = newTraffic(s.printer)

	// There is no other tenant to protect, so a burst of calls waits its turn.
	limits := quota.DefaultLimits()
	limits.CallsPerSecond, limits.OpenRuns = 1<<30, 1<<30
	managerLog := logr.FromSlogHandler(log.Handler())
	s.services = services.New(ledger, s.cluster, limits, managerLog)
	s.services.Limiter.Requests.Timeout, s.services.Calls.Observer = 0, s.traffic
	s.manager = uplinkserver.New(s.services, s.cluster, managerLog)
	if err = ledger.Checkpoint.Publish(ctx); err == nil {
		_, err = s.Reload(ctx, config)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Serve serves MCP and the HTTP API until ctx ends, and returns once every call in flight has settled.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer stop()
	sweeping.Go(func() {
		for sleep(ctx, sweepPeriod) {
			if err := s.manager.Sweep(ctx); err != nil && ctx.Err() == nil {
				s.log.Error("Could not look for overdue calls", "error", err)
			}
		}
	})
	manager := uplink.NewLocalClient(&transport{manager: s.manager, traffic: s.traffic, printer: s.printer})
	return gateway.New(manager, inflight.DefaultGatewayLimit, s.log).Serve(ctx, listener)
}

// Close deletes the ledger.
func (s *Server) Close() error { return errors.Join(s.services.DB.Close(), os.RemoveAll(s.dir)) }

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
