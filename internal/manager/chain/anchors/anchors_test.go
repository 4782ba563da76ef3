package anchors_test

import (
	"errors"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// alarm is a clock that does something as the nth transaction from now begins.
type alarm struct {
	in   int
	ring func()
}

func (a *alarm) Now() time.Time {
	if a.in--; a.in == 0 {
		a.ring()
	}
	return time.Now()
}

func TestAClaimThatACrashUndoesIsNotAnchored(t *testing.T) {
	t.Parallel()
	if storetest.Server == nil {
		t.Skip("Only PostgreSQL can crash under a manager that goes on.")
	}
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	must(desk.Calls.Authorize(t.Context(), desk.Gateway, agent.Request("orders.get", `{"order":"o1"}`)))
	options, clock := desk.Options, &alarm{}
	options.Clock = clock
	l := servicestest.Open(t, options)

	// The first transaction reads the ends of the chains, and the second anchors them.
	clock.in, clock.ring = 2, func() { storetest.Alter(t, options.Options, `DELETE FROM entries WHERE kind = 'claim'`) }
	if err := l.Anchors.Extend(t.Context()); !errors.Is(err, store.ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
	if err := l.Anchors.CheckAll(t.Context()); err != nil {
		t.Errorf("the crash now looks like tampering: %v", err)
	}
}
