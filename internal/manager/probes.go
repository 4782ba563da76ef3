package manager

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// probes answers the kubelet from the start. controller-runtime would answer only once the ledger is open, and a
// migration can take longer than any startup probe allows.
type probes struct {
	server *http.Server
	// ready is nil until the manager is assembled.
	ready atomic.Pointer[healthz.Handler]
}

// serve listens at an address, unless that is empty or "0".
func (p *probes) serve(ctx context.Context, address string) error {
	mux := http.NewServeMux()
	for path, handler := range map[string]http.Handler{"/healthz": &healthz.Handler{}, "/readyz": http.HandlerFunc(p.serveReady)} {
		mux.Handle(path, http.StripPrefix(path, handler))
		mux.Handle(path+"/", http.StripPrefix(path, handler))
	}
	p.server = &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second}
	if address == "" || address == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	go func() { _ = p.server.Serve(listener) }() // If it fails, so do the probes.
	return nil
}

func (p *probes) serveReady(w http.ResponseWriter, r *http.Request) {
	if ready := p.ready.Load(); ready != nil {
		ready.ServeHTTP(w, r)
		return
	}
	http.Error(w, "the ledger is not open yet", http.StatusServiceUnavailable)
}
