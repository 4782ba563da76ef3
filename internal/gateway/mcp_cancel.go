package gateway

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// requestKey names a request among those of all clients, each of which counts its own from the start.
type requestKey struct{ session, userToken, id string }

func (c *rpc) key(id json.RawMessage) requestKey {
	return requestKey{session: c.Header.Get(mcpwire.HeaderSession), userToken: c.scope.UserToken, id: string(id)}
}

// cancellable holds the calls in flight that a notification can cancel.
type cancellable struct {
	// calls maps a requestKey to a *context.CancelFunc.
	calls sync.Map
}

func (c *cancellable) cancel(key requestKey) {
	if cancel, inFlight := c.calls.Load(key); inFlight {
		(*cancel.(*context.CancelFunc))()
	}
}

// agentContext ends when the client cancels its call. In the stateless revision it
// does so by hanging up. In the others that means nothing, and it takes a notification.
func (c *rpc) agentContext() (agent context.Context, release func()) {
	if c.modern {
		return c.Context(), func() {}
	}
	agent, cancel := context.WithCancel(context.WithoutCancel(c.Context()))
	key := c.key(c.message.ID)
	c.cancellable.calls.Store(key, &cancel)
	return agent, func() {
		c.cancellable.calls.CompareAndDelete(key, &cancel)
		cancel()
	}
}
