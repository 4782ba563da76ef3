package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Timeout bounds every wait. It is long, so that a busy machine does not fail a test.
const Timeout = 3 * time.Minute

// Eventually calls try until it succeeds. After Timeout, it returns the last error.
func Eventually(ctx context.Context, what string, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

// claims holds a UDP socket on each port that was given, until this process ends.
// That keeps every test process from giving the port again, and leaves it free for TCP.
var claims sync.Map

// FreeAddress returns a loopback address that nothing listens on. Its port is
// below those that the system gives to outgoing connections, so it stays free
// while its program restarts.
func FreeAddress() (*net.TCPAddr, error) {
	var err error
	for range 1000 {
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 10000 + rand.IntN(20000)}
		var claim *net.UDPConn
		if claim, err = net.ListenUDP("udp", &net.UDPAddr{IP: address.IP, Port: address.Port}); err != nil {
			continue
		}
		claims.Store(address.Port, claim)
		var listener net.Listener
		if listener, err = net.ListenTCP("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return nil, fmt.Errorf("finding a free port on loopback: %w", err)
}
