package uplink

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// handshakeWait is how long a handshake waits for its turn. It is well within the time that a gateway waits for one.
const handshakeWait = 5 * time.Second

// PaceHandshakes has the TLS handshakes of a listener's connections take turns, if a server from NewServer serves them.
//
// When a whole fleet reconnects, thousands of handshakes would share the cores until nearly all had timed out, and
// keep the manager from renewing its lease. A turn covers only the computing, so a slow client cannot hold one.
func PaceHandshakes(listener net.Listener) net.Listener {
	return pacedListener{listener, semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
}

type pacedListener struct {
	net.Listener
	turns *semaphore.Weighted
}

func (l pacedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &pacedConn{Conn: conn, turns: l.turns}, nil
}

// pacedConn has a turn from when the client's hello has been read until it next uses the network.
type pacedConn struct {
	net.Conn
	turns   *semaphore.Weighted
	hasTurn atomic.Bool
}

// awaitTurn is a tls.Config's GetConfigForClient, and keeps that config.
func awaitTurn(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if conn, paced := hello.Conn.(*pacedConn); paced {
		ctx, cancel := context.WithTimeout(hello.Context(), handshakeWait)
		defer cancel()
		if err := conn.turns.Acquire(ctx, 1); err != nil {
			return nil, fmt.Errorf("too many gateways are connecting at once: %w", err)
		}
		conn.hasTurn.Store(true)
	}
	return nil, nil
}

func (c *pacedConn) endTurn() {
	if c.hasTurn.Swap(false) {
		c.turns.Release(1)
	}
}

func (c *pacedConn) Read(into []byte) (int, error) {
	c.endTurn()
	return c.Conn.Read(into)
}

func (c *pacedConn) Write(data []byte) (int, error) {
	c.endTurn()
	return c.Conn.Write(data)
}

func (c *pacedConn) Close() error {
	c.endTurn()
	return c.Conn.Close()
}
