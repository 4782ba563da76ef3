package upstream

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/core/uri"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// subscribeTimeout bounds the wait for a server to accept a subscription.
const subscribeTimeout = 10 * time.Second

// watchers are those who want to know of updates to a server's resources.
type watchers struct {
	mutex sync.Mutex
	uris  map[chan struct{}]string
}

func (w *watchers) add(uri string) chan struct{} {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.uris == nil {
		w.uris = map[chan struct{}]string{}
	}
	updates := make(chan struct{}, 1)
	w.uris[updates] = uri
	return updates
}

// remove reports whether the watcher was the last of its resource.
func (w *watchers) remove(updates chan struct{}) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	uri, watching := w.uris[updates]
	delete(w.uris, updates)
	return watching && !slices.Contains(slices.Collect(maps.Values(w.uris)), uri)
}

// notify takes a notifications/resources/updated, which may name a part of the resource that is watched.
func (w *watchers) notify(message mcpwire.Message) {
	var params mcpwire.Params
	if mcpwire.Decode(message.Params, &params) != nil {
		return
	}
	updated := uri.Key(params.URI)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for updates, watched := range w.uris {
		if strings.HasPrefix(updated+"/", strings.TrimSuffix(uri.Key(watched), "/")+"/") {
			select {
			case updates <- struct{}{}:
			default:
			}
		}
	}
}

// end tells every watcher that no more updates will come.
func (w *watchers) end() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for updates := range w.uris {
		close(updates)
	}
	clear(w.uris)
}

// Subscribe watches the resource that a call has just read, until ctx ends. The channel has a value after each update, and
// is closed if the server drops the subscription. It is nil if the server does not accept one.
func (s *Sender) Subscribe(ctx context.Context, call Call) <-chan struct{} {
	call.Progress = nil
	peer := &mcpPeer{exchange: &exchange{call: call}, session: s.sessions.enter(ctx, call)}
	defer peer.session.leave(ctx)
	// The same settings have just given the read its transport.
	peer.transport, _ = s.transport(transportKey{TLS: call.TLS()})
	peer.streams, _ = s.transport(transportKey{TLS: call.TLS(), stream: true})
	opening, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	if _, refusal := peer.prepare(opening); refusal != nil {
		return nil
	}
	_, resource := call.readParams()
	if peer.revision == mcpwire.Modern {
		return peer.listenFor(ctx, resource.URI)
	}
	// Without a session, a server has no stream to send updates on.
	if peer.sessionID == "" {
		return nil
	}
	updates := peer.session.watchers.add(resource.URI)
	if reply := peer.request(opening, mcpwire.MethodSubscribe, resource); reply.Error != nil || reply.failure != nil {
		peer.session.watchers.remove(updates)
		return nil
	}
	context.AfterFunc(ctx, func() {
		if latest := peer.session.peer.Load(); peer.session.watchers.remove(updates) && latest != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
			defer cancel()
			latest.detached().request(ctx, mcpwire.MethodUnsubscribe, resource)
		}
	})
	return updates
}

// listenFor subscribes in the stateless revision, where a subscription lasts as long as its request.
func (p *mcpPeer) listenFor(ctx context.Context, uri string) <-chan struct{} {
	ctx, cancel := context.WithCancel(ctx)
	timeout := time.AfterFunc(subscribeTimeout, cancel)
	defer timeout.Stop()
	var own watchers
	updates, accepted := own.add(uri), make(chan bool, 2)
	p.transport = p.streams
	go func() {
		defer cancel()
		defer own.end()
		acknowledge := sync.OnceFunc(func() { accepted <- true })
		for message := range p.listenMessages(ctx, uri) {
			var params mcpwire.Params
			if message.Method == mcpwire.MethodUpdated {
				own.notify(message)
			} else if message.Method != mcpwire.MethodListening || mcpwire.Decode(message.Params, &params) != nil {
				continue
			} else if params.Notifications == nil || len(params.Notifications.Resources) == 0 {
				break
			}
			acknowledge()
		}
		accepted <- false
	}()
	if !<-accepted {
		return nil
	}
	return updates
}

// listenMessages yields what a server sends in answer to subscriptions/listen.
func (p *mcpPeer) listenMessages(ctx context.Context, uri string) iter.Seq[mcpwire.Message] {
	return func(yield func(mcpwire.Message) bool) {
		params, _ := mcpwire.Encode(mcpwire.Params{
			Meta:          mcpwire.Meta{ProtocolVersion: p.revision, ClientCapabilities: noCapabilities, ClientInfo: mcpwire.Gateway()},
			Notifications: &mcpwire.Subscription{Resources: []string{uri}},
		})
		body, _ := mcpwire.Encode(mcpwire.Message{JSONRPC: "2.0", ID: newRequestID(), Method: mcpwire.MethodListen, Params: params})
		response, _ := p.send(ctx, http.MethodPost, http.Header{mcpwire.HeaderMethod: {mcpwire.MethodListen}}, body, false)
		if response == nil {
			return
		}
		defer response.Body.Close()
		for data := range new(mcpwire.Position).Events(response.Body, maxStreamEventBytes) {
			messages, _ := decodeMessages(data)
			for _, message := range messages {
				if !yield(message) {
					return
				}
			}
		}
	}
}
