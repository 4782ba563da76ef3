package gateway

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// maxKeptSessions bounds the sessions that are remembered as having the tools of an earlier pin.
const maxKeptSessions = 4096

// listener is a client's stream of notifications.
type listener struct {
	// session is its Mcp-Session-Id, which is empty in the stateless revision.
	session string
	changed chan struct{}
	// updated has the URIs of resources that the client has subscribed to.
	updated chan string
	// pinsOnly is set for a subscription that waits for another pin.
	pinsOnly bool
}

// listChanges notifies listening clients when their lists change. That happens when another pin
// serves, and when a session leaves a run that it kept from an earlier pin.
type listChanges struct {
	mutex     sync.Mutex
	pin       string
	listeners map[*listener]bool
	// kept holds the run of each session that was last given the tools of an earlier pin.
	kept *simplelru.LRU[[sha256.Size]byte, string]
}

func newListChanges() *listChanges {
	kept, _ := simplelru.NewLRU[[sha256.Size]byte, string](maxKeptSessions, nil) // It fails only for a size below 1.
	return &listChanges{listeners: map[*listener]bool{}, kept: kept}
}

func (l *listChanges) observePin(pin string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if pin == l.pin {
		return
	}
	l.pin = pin
	for listener := range l.listeners {
		listener.wake()
	}
}

func (l *listener) wake() {
	select {
	case l.changed <- struct{}{}:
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
	for listener := range l.listeners {
		if !listener.pinsOnly && (listener.session == session || listener.session == "") {
			listener.wake()
		}
	}
}

func (l *listChanges) add(added *listener) (remove func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.listeners[added] = true
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.listeners, added)
	}
}

// of returns the listeners of a session.
func (l *listChanges) of(session string) (listeners []*listener) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for listener := range l.listeners {
		if listener.session == session && session != "" {
			listeners = append(listeners, listener)
		}
	}
	return listeners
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
	ctx, end := context.WithCancel(c.Context())
	defer end()
	listener := c.newListener()
	defer c.gateway.changes.add(listener)()
	wanted.Resources = c.subscribeListener(ctx, listener, wanted.Resources)
	c.out.notify(mcpwire.MethodListening, mcpwire.Params{Meta: tag, Notifications: wanted})
	if len(wanted.ListChanges()) > 0 || len(wanted.Resources) > 0 {
		c.streamChanges(listener, wanted.ListChanges(), tag)
	}
	return struct {
		common
		Meta mcpwire.Meta `json:"_meta"`
	}{c.common(false), tag}, nil
}

func (c *mcpRequest) newListener() *listener {
	return &listener{
		session: c.Header.Get(mcpwire.HeaderSession), changed: make(chan struct{}, 1), updated: make(chan string, maxSubscriptions),
	}
}

func (c *mcpRequest) serveSessionStream() {
	listener := c.newListener()
	defer c.gateway.changes.add(listener)()
	c.out.keepAlive()
	all := mcpwire.Subscription{ToolsListChanged: true, ResourcesListChanged: true, PromptsListChanged: true}
	c.streamChanges(listener, all.ListChanges(), mcpwire.Meta{})
}

// streamChanges returns when the client leaves or the gateway stops. methods are the notifications of a change of the lists.
func (c *mcpRequest) streamChanges(listener *listener, methods []string, tag mcpwire.Meta) {
	for {
		select {
		case <-listener.changed:
			for _, method := range methods {
				c.out.notify(method, mcpwire.Params{Meta: tag})
			}
		case uri := <-listener.updated:
			c.out.notify(mcpwire.MethodUpdated, mcpwire.Params{Meta: tag, URI: uri})
		case <-time.After(c.out.keepAlivePeriod):
			c.out.keepAlive()
		case <-c.Context().Done():
			return
		case <-c.gateway.stopping:
			return
		}
	}
}
