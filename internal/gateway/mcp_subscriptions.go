package gateway

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
	"github.com/writ-dev/writ/internal/gateway/upstream"
	"github.com/writ-dev/writ/internal/uplink"
)

const (
	// maxSubscriptions bounds those of all clients, since each may hold a connection to a server.
	maxSubscriptions = 256
	// maxRenewals bounds the reads in a row that may fail to renew a subscription, since each uses up some of a run's budget.
	maxRenewals = 8
	// firstRenewalDelay doubles with each failure.
	firstRenewalDelay = 125 * time.Millisecond
	// abandonedAfter is how long a session's subscription outlives its event stream, at least.
	abandonedAfter = time.Minute
)

// subscriptions holds a way to end each subscription.
type subscriptions struct {
	mutex sync.Mutex
	ends  map[subscriptionKey]*context.CancelFunc
}

// subscriptionKey has either a session, whose id is hashed since it may be of any size, or the listener of one request.
type subscriptionKey struct {
	session  [sha256.Size]byte
	listener *listener
	uri      string
}

// add replaces the subscription with the same key. The context ends with the new one, and is nil if there are too many.
func (s *subscriptions) add(ctx context.Context, key subscriptionKey) (context.Context, context.CancelFunc) {
	s.end(key)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.ends) >= maxSubscriptions {
		return nil, nil
	}
	if s.ends == nil {
		s.ends = map[subscriptionKey]*context.CancelFunc{}
	}
	ctx, cancel := context.WithCancel(ctx)
	s.ends[key] = &cancel
	context.AfterFunc(ctx, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.ends[key] == &cancel {
			delete(s.ends, key)
		}
	})
	return ctx, cancel
}

func (s *subscriptions) end(key subscriptionKey) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if cancel := s.ends[key]; cancel != nil {
		(*cancel)()
		delete(s.ends, key)
	}
}

// endSession ends the subscriptions of a client that has left.
func (s *subscriptions) endSession(id string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	session := sha256.Sum256([]byte(id))
	for key, cancel := range s.ends {
		if key.session == session {
			(*cancel)()
		}
	}
}

// subscription tells a client when a resource has changed, and nothing else of it. It begins with a governed read,
// so that only what the client may read can be watched. Another read renews it under a new pin, or in a new upstream session.
type subscription struct {
	gateway *Gateway
	request uplink.AuthorizeRequest
	// listeners returns those to tell. If there are none for long, the client has gone.
	listeners func() []*listener
	// renewals counts those since the subscription last held for a while.
	renewals int
}

// sentKey is the context key of a func(upstream.Call) that is told of the call that an agent's request sends.
type sentKey struct{}

// noteSent lets a subscription learn how to reach the server that has answered its read.
func noteSent(ctx context.Context, dispatch *uplink.Dispatch, call upstream.Call) {
	if note, ok := ctx.Value(sentKey{}).(func(upstream.Call)); ok && dispatch.Lookups == nil {
		note(call)
	}
}

// open reads the resource, and if that succeeds, subscribes to it until ctx ends.
func (s *subscription) open(ctx context.Context) (updates <-chan struct{}, answer *uplink.Answer, err error) {
	var sent *upstream.Call
	reading, lease := s.gateway.memory.Lease(context.WithValue(ctx, sentKey{}, func(call upstream.Call) { sent = &call }), "")
	defer lease.Release()
	answer, err = s.gateway.govern(reading, s.request, uplink.Trace{}, nil)
	if err == nil && succeeded(answer) && sent != nil {
		updates = s.gateway.sender.Subscribe(ctx, *sent)
	}
	return updates, answer, err
}

func (s *subscription) notify() {
	for _, listener := range s.listeners() {
		select {
		case listener.updated <- s.request.Resource:
		default:
		}
	}
}

// serve reports its first read to opened, and returns once the subscription has ended.
func (s *subscription) serve(ctx context.Context, opened func(*uplink.Answer, error)) {
	pins := &listener{changed: make(chan struct{}, 1), pinsOnly: true}
	defer s.gateway.changes.add(pins)()
	for first := true; ; first = false {
		watching, cancel := context.WithCancel(ctx)
		updates, answer, err := s.open(watching)
		allowed := err == nil && succeeded(answer)
		if first {
			opened(answer, err)
		} else if allowed {
			// It may have changed while no one was watching.
			s.notify()
		}
		// A refusal ends the subscription, but a server or manager that is down does not.
		renew := !first && (err != nil || answer.Verdict == spec.Fail || answer.Verdict == spec.Allow)
		if allowed {
			renew = s.relay(ctx, updates, pins)
		}
		cancel()
		if s.renewals++; !renew || s.renewals > maxRenewals || !sleep(ctx, firstRenewalDelay<<s.renewals) {
			return
		}
	}
}

// relay passes on a server's updates, and reports whether the subscription should be renewed.
func (s *subscription) relay(ctx context.Context, updates <-chan struct{}, pins *listener) bool {
	check := time.NewTicker(abandonedAfter)
	defer check.Stop()
	for wasHeard := true; ; {
		select {
		case _, open := <-updates:
			if !open {
				return true
			}
			s.notify()
		case <-pins.changed:
			s.renewals = 0
			return true
		case <-check.C:
			isHeard := len(s.listeners()) > 0
			if !isHeard && !wasHeard {
				return false
			}
			wasHeard, s.renewals = isHeard, 0
		case <-ctx.Done():
			return false
		}
	}
}

// subscribe starts a subscription that lasts no longer than ctx, or says why the client may not read the resource.
func (c *mcpRequest) subscribe(ctx context.Context, key subscriptionKey, listeners func() []*listener) error {
	if key.uri == "" {
		return rpcError(mcpwire.CodeInvalidParams, "uri is required.")
	}
	ctx, end := c.gateway.subscriptions.add(ctx, key)
	if ctx == nil {
		return rpcError(mcpwire.CodeInternal, "The pod has %d subscriptions, which is the limit. End one first.", maxSubscriptions)
	}
	request := uplink.AuthorizeRequest{Scope: c.scope, Resource: key.uri, Args: orEmptyObject(nil)}
	s, opened := &subscription{gateway: c.gateway, request: request, listeners: listeners}, make(chan error, 1)
	c.gateway.background.Go(func() {
		defer end()
		s.serve(ctx, func(answer *uplink.Answer, err error) { opened <- c.readFailure(request, answer, err) })
	})
	c.gateway.background.Go(func() {
		select {
		case <-c.gateway.stopping:
			end()
		case <-ctx.Done():
		}
	})
	return <-opened
}

func (c *mcpRequest) sessionKey() subscriptionKey {
	return subscriptionKey{session: sha256.Sum256([]byte(c.Header.Get(mcpwire.HeaderSession))), uri: c.params.URI}
}

// subscribeSession serves resources/subscribe. The updates go to the session's event stream.
func (c *mcpRequest) subscribeSession() (any, error) {
	session, changes := c.Header.Get(mcpwire.HeaderSession), c.gateway.changes
	return struct{}{}, c.subscribe(context.Background(), c.sessionKey(), func() []*listener { return changes.of(session) })
}

// subscribeListener subscribes to the resources of a subscriptions/listen request, and returns those that the client may read.
func (c *mcpRequest) subscribeListener(ctx context.Context, to *listener, uris []string) (accepted []string) {
	for _, uri := range uris[:min(len(uris), maxSubscriptions)] {
		if c.subscribe(ctx, subscriptionKey{listener: to, uri: uri}, func() []*listener { return []*listener{to} }) == nil {
			accepted = append(accepted, uri)
		}
	}
	return accepted
}
