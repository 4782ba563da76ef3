package bridge

import (
	"context"
	"crypto/rand"
	"net"
)

// Local is a bridge on a loopback port, with a credential that exists only in this process.
type Local struct {
	// URL is the MCP endpoint, and Credential is its bearer token.
	URL, Credential string
	// Close ends the calls in flight, and returns once the server's processes have exited.
	Close func()
}

// Start serves a server until Close is called. It ignores config.Credential.
func Start(config Config) (*Local, error) {
	credential := rand.Text()
	config.Credential = DigestOf(credential)
	b, err := New(config)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		stop()
		return nil, err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := b.Serve(ctx, listener, 0); err != nil {
			b.config.Log.Error("The bridge has stopped", "error", err)
		}
	}()
	return &Local{URL: "http://" + listener.Addr().String() + "/mcp", Credential: credential, Close: func() { stop(); <-stopped }}, nil
}
