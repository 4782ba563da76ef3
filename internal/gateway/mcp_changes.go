package gateway

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// maxKeptSessions bounds the sessions that are remembered as having the tools of an earlier pin.
const maxKeptSessions = 4096

// listChanges notifies listening clients when their list of tools changes. That happens when another pin
// serves, and when a session leaves a run that it kept from an earlier pin.
type listChanges struct {
	mutex sync.Mutex
	pin   string
	// listeners maps each listener's channel to its Mcp-Session-Id, which is empty in the stateless revision.
	listeners map[chan struct{}]string
	// kept holds the run of each session that was last given the tools of an earlier pin.
	kept *simplelru.LRU[[sha256.Size]byte, string]
}

func newListChanges() *listChanges {
	kept, _ := simplelru.NewLRU[[sha256.Size]byte, string](maxKeptSessions, nil) // It fails only for a size below 1.
	return &listChanges{listeners: map[chan struct{}]string{}, kept: kept}
}

func (l *listChanges) observePin(pin string) {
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
	l.kept.Add(sha256.Sum256([]byte(session)), run)
}

// observeRun notifies a session when its call joins a run other than the one that it kept.
func (l *listChanges) observeRun(session, run string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	key := sha256.Sum256([]byte(session))
	if kept, ok := l.kept.Get(key); !ok || kept == run {
		return
	}
	l.kept.Remove(key)
	for listener, listenerSession := range l.listeners {
		if listenerSession == session || listenerSession == "" {
			wake(listener)
		}
	}
}

func (l *listChanges) listen(session string) (changed <-chan struct{}, unsubscribe func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	listener := make(chan struct{}, 1)
	l.listeners[listener] = session
	return listener, func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.listeners, listener)
	}
}

func (l *listChanges) lastPin() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.pin
}

// opensSessionStream reports whether a client of a session revision wants to listen. A GET with no session
// is the old HTTP+SSE transport. It is refused, or its client would wait for ever for an endpoint event.
func (c *mcpRequest) opensSessionStream() bool {
	return c.Method == http.MethodGet && c.out.mayStream &&
		c.Header.Get(mcpwire.HeaderSession) != "" && c.Header.Get(mcpwire.HeaderVersion) != mcpwire.Modern
}

// listen serves subscriptions/listen. Its result says that the gateway has ended the subscription.
func (c *mcpRequest) listen() (any, error) {
	wanted := c.params.Notifications
	tag := mcpwire.Meta{SubscriptionID: c.message.ID}
	switch {
	case wanted == nil:
		return nil, rpcError(mcpwire.CodeInvalidParams, "notifications is required.")
	case !c.out.mayStream:
		return nil, rpcError(mcpwire.CodeInvalidRequest, "To listen, Accept must list %s.", mcpwire.EventStream)
	}
	changed, unsubscribe := c.gateway.changes.listen(c.Header.Get(mcpwire.HeaderSession))
	defer unsubscribe()
	c.out.notify("notifications/subscriptions/acknowledged", mcpwire.Params{Meta: tag, Notifications: wanted})
	if wanted.ToolsListChanged {
		c.streamChanges(changed, tag)
	}
	return struct {
		common
		Meta mcpwire.Meta `json:"_meta"`
	}{c.common(false), tag}, nil
}

func (c *mcpRequest) serveSessionStream() {
	changed, unsubscribe := c.gateway.changes.listen(c.Header.Get(mcpwire.HeaderSession))
	defer unsubscribe()
	c.out.keepAlive()
	c.streamChanges(changed, mcpwire.Meta{})
}

// streamChanges returns when the client leaves or the gateway stops.
func (c *mcpRequest) streamChanges(changed <-chan struct{}, tag mcpwire.Meta) {
	for {
		select {
		case <-changed:
			c.out.notify(mcpwire.MethodListChanged, mcpwire.Params{Meta: tag})
		case <-time.After(c.out.keepAlivePeriod):
			c.out.keepAlive()
		case <-c.Context().Done():
			return
		case <-c.gateway.stopping:
			return
		}
	}
}
