package upstream

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/writ-dev/writ/api/spec"
)

// maxSessions bounds the MCP sessions. Past it, the one that was used least recently is ended.
const maxSessions = 256

// Owner is the run that an MCP session belongs to.
type Owner struct {
	Run string
	// Group is the same for runs that replace one another. Conversation is the agent's session, if that is the group.
	Group, Conversation string
}

// mcpSession caches a server's handshake and tools for the calls that share a session.
type mcpSession struct {
	owner Owner
	// users counts the calls in the session, and the pool while it has it. The last to leave ends it on the server.
	users atomic.Int32
	// listChanges counts the events that make the cached tools stale.
	listChanges atomic.Int64
	// peer is for requests that belong to no call. It is nil unless the server has given a session id.
	peer atomic.Pointer[mcpPeer]

	watchers watchers
	progress progressRouter

	// lock guards the rest. It is held during requests to the server, so that concurrent calls share the answer.
	lock      chan struct{}
	handshake handshake
	// redirected is where the server has moved its endpoint, if it has.
	redirected    string
	stopListening func()
	lists         map[spec.MCPKind]cachedList
}

func newMCPSession(owner Owner) *mcpSession {
	session := &mcpSession{owner: owner, lock: make(chan struct{}, 1), lists: map[spec.MCPKind]cachedList{}}
	session.users.Store(1)
	return session
}

func (s *mcpSession) leave(ctx context.Context) {
	if s.users.Add(-1) == 0 {
		s.reset(ctx)
	}
}

// reset ends the session on the server, and forgets it. The caller holds the lock, or is the only user.
func (s *mcpSession) reset(ctx context.Context) {
	if peer := s.peer.Swap(nil); peer != nil {
		peer.detached().closeSession(ctx)
	}
	if s.stopListening != nil {
		s.stopListening()
	}
	s.watchers.end()
	clear(s.lists)
	s.handshake, s.redirected, s.stopListening = handshake{}, "", nil
}

// sessionPool holds the sessions by Call.Session.
type sessionPool struct {
	mutex   sync.Mutex
	byKey   *simplelru.LRU[string, *mcpSession]
	evicted sync.WaitGroup
}

// enter returns a call's session, which the caller must leave.
func (p *sessionPool) enter(ctx context.Context, call Call) *mcpSession {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	session, known := p.byKey.Get(call.Session)
	if !known {
		if p.byKey.Len() == maxSessions {
			_, oldest, _ := p.byKey.RemoveOldest()
			p.evicted.Go(func() { oldest.leave(ctx) })
		}
		session = newMCPSession(call.Owner)
		p.byKey.Add(call.Session, session)
	}
	session.users.Add(1)
	return session
}

// HasSession reports whether a call would join an MCP session that an earlier call began.
func (s *Sender) HasSession(call Call) bool {
	s.sessions.mutex.Lock()
	defer s.sessions.mutex.Unlock()
	return s.sessions.byKey.Contains(call.Session)
}

// SessionRuns returns the runs for which a server keeps a session, the most recently used first.
func (s *Sender) SessionRuns() (runs []string) {
	s.sessions.mutex.Lock()
	defer s.sessions.mutex.Unlock()
	for _, session := range slices.Backward(s.sessions.byKey.Values()) {
		if session.peer.Load() != nil && !slices.Contains(runs, session.owner.Run) {
			runs = append(runs, session.owner.Run)
		}
	}
	return runs
}

// EndSessions ends the MCP sessions of some owners, and waits briefly for their servers to confirm that.
// A session with calls in flight ends after the last of them.
func (s *Sender) EndSessions(ctx context.Context, ended func(Owner) bool) {
	var leaving sync.WaitGroup
	defer leaving.Wait()
	s.sessions.mutex.Lock()
	defer s.sessions.mutex.Unlock()
	for _, key := range s.sessions.byKey.Keys() {
		if session, _ := s.sessions.byKey.Peek(key); ended(session.owner) {
			s.sessions.byKey.Remove(key)
			leaving.Go(func() { session.leave(ctx) })
		}
	}
}

// Close ends every MCP session. No call may be in flight.
func (s *Sender) Close(ctx context.Context) {
	s.EndSessions(ctx, func(Owner) bool { return true })
	s.sessions.evicted.Wait()
}
