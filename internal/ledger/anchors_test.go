package ledger_test

import (
	"errors"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/ledger/ledgertest"
	"github.com/writ-dev/writ/internal/runs/runstest"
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
	if ledgertest.Server == nil {
		t.Skip("Only PostgreSQL can crash under a manager that goes on.")
	}
	desk := runstest.New(t)
	agent := desk.Open("u1")
	must(desk.Service.Authorize(t.Context(), desk.Gateway, agent.Request("orders.get", `{"order":"o1"}`)))
	options, clock := desk.Options, &alarm{}
	options.Clock = clock
	l := must(ledger.Open(t.Context(), options))
	defer l.Close()

	// The first transaction reads the ends of the chains, and the second anchors them.
	clock.in, clock.ring = 2, func() { ledgertest.Alter(t, options, `DELETE FROM entries WHERE kind = 'claim'`) }
	if err := l.Anchor(t.Context()); !errors.Is(err, ledger.ErrConflict) {
		t.Errorf("got %v, want a conflict", err)
	}
	if err := l.CheckAnchors(t.Context()); err != nil {
		t.Errorf("the crash now looks like tampering: %v", err)
	}
}
