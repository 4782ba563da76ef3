package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// pinPollEvery is how often the manager is asked which pin serves, while a client listens.
const pinPollEvery = 2 * time.Second

// listChanges tells the clients that listen when another pin serves, and with it another list of tools.
type listChanges struct {
	mutex     sync.Mutex
	pin       string
	listeners map[chan struct{}]bool
}

func (l *listChanges) observe(pin string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if pin == l.pin {
		return
	}
	l.pin = pin
	for listener := range l.listeners {
		select {
		case listener <- struct{}{}:
		default:
		}
	}
}

func (l *listChanges) listen() (changed <-chan struct{}, leave func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.listeners == nil {
		l.listeners = map[chan struct{}]bool{}
	}
	listener := make(chan struct{}, 1)
	l.listeners[listener] = true
	return listener, func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.listeners, listener)
	}
}

func (l *listChanges) wanted() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.listeners) > 0
}

func (g *Gateway) watchPin(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pinPollEvery):
		}
		if !g.changes.wanted() {
			continue
		}
		var hello uplink.Hello
		if _, err := g.manager.Do(ctx, uplink.Request{Verb: uplink.VerbHello, Body: uplink.Scope{}, Reply: &hello}); err == nil {
			g.changes.observe(hello.Pin)
		}
	}
}

// opensSessionStream reports whether the request is how an older revision listens. A GET with
// no session is the HTTP+SSE transport, whose client would wait for ever to be told an endpoint.
func (c *rpc) opensSessionStream() bool {
	return c.Method == http.MethodGet && c.out.mayStream &&
		c.Header.Get(mcpwire.HeaderSession) != "" && c.Header.Get(mcpwire.HeaderVersion) != mcpwire.Modern
}

// listen serves subscriptions/listen. Its result says that the gateway has ended the subscription.
func (c *rpc) listen() (any, error) {
	wanted, tag := c.params.Notifications, mcpwire.Meta{SubscriptionID: c.message.ID}
	switch {
	case wanted == nil:
		return nil, rpcError(mcpwire.CodeInvalidParams, "notifications is required.")
	case !c.out.mayStream:
		return nil, rpcError(mcpwire.CodeInvalidRequest, "To listen, Accept must list %s.", mcpwire.EventStream)
	}
	changed, leave := c.changes.listen()
	defer leave()
	c.out.notify("notifications/subscriptions/acknowledged", mcpwire.Params{Meta: tag, Notifications: wanted})
	if wanted.ToolsListChanged {
		c.tellChanges(changed, tag)
	}
	return struct {
		common
		Meta mcpwire.Meta `json:"_meta"`
	}{c.common(false), tag}, nil
}

func (c *rpc) serveSessionStream() {
	changed, leave := c.changes.listen()
	defer leave()
	c.out.keepAlive()
	c.tellChanges(changed, mcpwire.Meta{})
}

// tellChanges returns when the client leaves or the gateway stops.
func (c *rpc) tellChanges(changed <-chan struct{}, tag mcpwire.Meta) {
	for {
		select {
		case <-changed:
			c.out.notify(mcpwire.MethodListChanged, mcpwire.Params{Meta: tag})
		case <-time.After(keepAliveEvery):
			c.out.keepAlive()
		case <-c.Context().Done():
			return
		case <-c.stopping:
			return
		}
	}
}
