// Package inflight bounds the memory that a process's requests hold at once.
//
// A request has a Lease, which it grows before it allocates. Leases draw on one Pool, and wait when it has too little left.
// Requests learn their size only as they go, so all could end up holding some memory and waiting for more. To rule
// that out, one lease at a time is exclusive: it leaves the pool, and grows without waiting. Memory in flight is
// thus at most the pool and one request.
package inflight

import (
	"slices"
	"sync"
	"time"
)

const (
	// TextCost is the bytes that one byte of a message takes while it is read, checked, copied and encoded again.
	TextCost = 8
	// SmallText is the size of an ordinary message. Leases of that size find room when larger ones wait.
	SmallText = 32 << 10
	// maxWaiting bounds each group's queue, since a request that waits holds some memory too.
	maxWaiting = 256
)

// Pool is the memory for requests in flight. Groups of leases, such as namespaces, share it fairly.
type Pool struct {
	maxRequest int64
	timeout    time.Duration

	mutex     sync.Mutex
	free      int64
	groups    map[string]*group
	waiting   []*waiter
	exclusive *Lease
	// turns counts the leases that have been exclusive.
	turns int64
}

type group struct {
	name            string
	leases, waiting int
	held            int64
	// lastTurn is Pool.turns when a lease of the group last became exclusive.
	lastTurn int64
}

type waiter struct {
	lease   *Lease
	size    int64
	granted chan struct{}
}

// NewPool returns the Pool of a process with this memory limit. A lease waits for at most timeout in all.
func NewPool(memoryLimit int64, timeout time.Duration) *Pool {
	return &Pool{free: memoryLimit / 5, maxRequest: memoryLimit / 2, timeout: timeout, groups: map[string]*group{}}
}

// MaxRequest is the most memory that one request may take. Callers must refuse work that needs more.
func (p *Pool) MaxRequest() int64 { return p.maxRequest }

// Waiting counts the leases that wait for memory.
func (p *Pool) Waiting() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.waiting)
}

// take makes a lease hold size bytes if it can do so at once.
func (p *Pool) take(lease *Lease, size int64) bool {
	if p.takeShared(lease, size) {
		return true
	}
	if p.exclusive != nil {
		return false
	}
	p.makeExclusive(lease)
	return true
}

// takeShared lets a group hold at most as much as stays free, so there is always room for one more group.
// Large leases stop at half of that, which leaves room for the same group's small ones.
func (p *Pool) takeShared(lease *Lease, size int64) bool {
	more := size - lease.held
	if more <= 0 || p.exclusive == lease {
		return true
	}
	mustStayFree := lease.group.held + more
	if size > SmallText*TextCost {
		mustStayFree *= 2
	}
	if p.free-more < mustStayFree {
		return false
	}
	p.adjust(lease, more)
	return true
}

func (p *Pool) adjust(lease *Lease, by int64) {
	p.free -= by
	lease.group.held += by
	lease.held += by
}

func (p *Pool) makeExclusive(lease *Lease) {
	p.turns++
	p.exclusive, lease.group.lastTurn = lease, p.turns
	p.adjust(lease, -lease.held)
	p.grantShared()
}

// grant wakes the leases that can go on. Groups take turns at being exclusive.
func (p *Pool) grant() {
	p.grantShared()
	if p.exclusive != nil || len(p.waiting) == 0 {
		return
	}
	next := p.waiting[0].lease
	for _, w := range p.waiting {
		if w.lease.group.lastTurn < next.group.lastTurn || w.lease.group == next.group && w.lease.critical && !next.critical {
			next = w.lease
		}
	}
	p.makeExclusive(next)
}

func (p *Pool) grantShared() {
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		if !p.takeShared(w.lease, w.size) {
			return false
		}
		w.lease.group.waiting--
		close(w.granted)
		return true
	})
}
