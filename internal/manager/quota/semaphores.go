package quota

import (
	"context"
	"sync"
	"time"

	"github.com/writ-dev/writ/internal/core/model"
)

// Semaphores has a semaphore for each name that is in use. With a Size of 0 or 1, each is a lock.
type Semaphores struct {
	Size int
	// Timeout, unless it is 0, is how long a caller waits before it is refused as overloaded.
	Timeout time.Duration

	mutex  sync.Mutex
	byName map[string]*semaphore
}

type semaphore struct {
	held chan struct{}
	// users counts those who hold it or wait for it.
	users int
}

// Do acquires the semaphore with this name, and holds it while work runs.
func (s *Semaphores) Do(ctx context.Context, name string, work func() error) error {
	sem := s.use(name, 1)
	defer s.use(name, -1)
	select {
	case sem.held <- struct{}{}:
	default:
		// Only a caller that must wait needs a timer.
		var expired <-chan time.Time
		if s.Timeout > 0 {
			expired = time.After(s.Timeout)
		}
		select {
		case sem.held <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		case <-expired:
			return model.Errorf(model.Overloaded, CodeOverloaded, "The namespace's calls arrive faster than they can be decided.").
				WithFix("This is not a denial, and nothing was sent. Wait a second, and call again.")
		}
	}
	defer func() { <-sem.held }()
	return work()
}

// use changes the number of a semaphore's users. It exists only while it has some.
func (s *Semaphores) use(name string, delta int) *semaphore {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.byName == nil {
		s.byName = map[string]*semaphore{}
	}
	sem := s.byName[name]
	if sem == nil {
		sem = &semaphore{held: make(chan struct{}, max(1, s.Size))}
		s.byName[name] = sem
	}
	if sem.users += delta; sem.users == 0 {
		delete(s.byName, name)
	}
	return sem
}
