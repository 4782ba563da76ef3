package uplink

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A handshake waits for its turn for at most handshakeWait, which is well within the time that a gateway gives it.
const handshakeWait, handshakeTimeout = 5 * time.Second, 10 * time.Second

// Serve serves TLS on a listener with a server from NewServer, until that is shut down.
//
// When a whole fleet reconnects, thousands of handshakes would share the cores until nearly all had timed out, and
// keep the manager from renewing its lease. So they take turns. A turn covers only the computing, so that a slow
// client cannot hold one.
func Serve(server *http.Server, listener net.Listener) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	l := &tlsListener{
		Listener: listener, config: server.TLSConfig.Clone(), log: cmp.Or(server.ErrorLog, log.Default()),
		turns: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))), accepted: make(chan accepted),
	}
	l.config.GetConfigForClient = awaitTurn
	go l.acceptAll(ctx)
	return server.Serve(l)
}

// tlsListener accepts connections whose handshakes are done. Each is made on a goroutine of its own, because
// it needs a large stack, which the goroutine that serves the connection would keep.
type tlsListener struct {
	net.Listener
	config   *tls.Config
	log      *log.Logger
	turns    *semaphore.Weighted
	accepted chan accepted
}

type accepted struct {
	conn net.Conn
	err  error
}

func (l *tlsListener) Accept() (net.Conn, error) {
	next := <-l.accepted
	return next.conn, next.err
}

func (l *tlsListener) acceptAll(ctx context.Context) {
	for ctx.Err() == nil {
		if conn, err := l.Listener.Accept(); err != nil {
			l.deliver(ctx, accepted{err: err})
		} else {
			go l.handshake(ctx, conn)
		}
	}
}

func (l *tlsListener) handshake(ctx context.Context, conn net.Conn) {
	limited, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secure := tls.Server(&pacedConn{Conn: conn, turns: l.turns}, l.config)
	err := secure.HandshakeContext(limited)
	if err != nil && ctx.Err() == nil {
		l.log.Printf("TLS handshake error from %s: %v", conn.RemoteAddr(), err)
	}
	if err != nil || !l.deliver(ctx, accepted{conn: secure}) {
		_ = secure.Close()
	}
}

func (l *tlsListener) deliver(ctx context.Context, next accepted) bool {
	select {
	case l.accepted <- next:
		return true
	case <-ctx.Done():
		return false
	}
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
