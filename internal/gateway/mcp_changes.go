package gateway

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/uplink"
)

// pinPollEvery is how often the manager is asked which pin serves, while a client listens.
const pinPollEvery = 2 * time.Second

// maxKeptSessions bounds the sessions that are remembered as having the tools of an earlier pin.
const maxKeptSessions = 4096

// listChanges tells the clients that listen when their list of tools changes: when another pin
// serves, and when a session leaves the run that it kept from an earlier one.
type listChanges struct {
	mutex sync.Mutex
	pin   string
	// listeners holds the Mcp-Session-Id of each, which is empty in the stateless revision.
	listeners map[chan struct{}]string
	// kept holds the run of each session that was last given the tools of an earlier pin.
	kept *simplelru.LRU[[sha256.Size]byte, string]
}

func (l *listChanges) observe(pin string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if pin == l.pin {
		return
	}
	l.pin = pin
	for listener := range l.listeners {
		wake(listener)
	}
}

func wake(listener chan struct{}) {
	select {
	case listener <- struct{}{}:
	default:
	}
}

// keep notes that a session was given the tools of a run that it has kept. Its id is hashed, since it may be of any size.
func (l *listChanges) keep(session, run string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.kept == nil {
		l.kept, _ = simplelru.NewLRU[[sha256.Size]byte, string](maxKeptSessions, nil) // It fails only for a size below 1.
	}
	l.kept.Add(sha256.Sum256([]byte(session)), run)
}

// observeRun tells a session whose call has joined another run than the one it kept.
func (l *listChanges) observeRun(session, run string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.kept == nil {
		return
	}
	key := sha256.Sum256([]byte(session))
	if kept, ok := l.kept.Get(key); !ok || kept == run {
		return
	}
	l.kept.Remove(key)
	for listener, its := range l.listeners {
		if its == session || its == "" {
			wake(listener)
		}
	}
}

func (l *listChanges) listen(session string) (changed <-chan struct{}, leave func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.listeners == nil {
		l.listeners = map[chan struct{}]string{}
	}
	listener := make(chan struct{}, 1)
	l.listeners[listener] = session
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
	changed, leave := c.changes.listen(c.Header.Get(mcpwire.HeaderSession))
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
	changed, leave := c.changes.listen(c.Header.Get(mcpwire.HeaderSession))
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
