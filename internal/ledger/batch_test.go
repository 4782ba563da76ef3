package ledger_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs/runstest"
)

// appending adds an entry to a run, or goes wrong as it is told to.
type appending struct {
	run   ledger.Run
	fault string
}

func (a *appending) Read(r ledger.Reader) { r.State(&a.run) }
func (*appending) Durable() bool          { return true }

func (a *appending) Write(tx *ledger.Tx) error {
	switch a.fault {
	case "panic":
		panic("a fault in one step")
	case "statement":
		// The entry that this would add is there already.
		a.run.Head = record.Head{}
	}
	return tx.Append(&a.run, must(ledger.NewContent(record.KindUsage, a.run.Progress, nil)), authorize.Changes{Progress: a.run.Progress})
}

func TestAStepThatFailsTakesNoOtherWithIt(t *testing.T) {
	const sound = 30
	desk := runstest.New(t)
	runs := make([]ledger.Run, 3)
	for i := range runs {
		runs[i] = must(desk.Ledger.Runs(t.Context(), ledger.Query{Name: desk.Open("u1").Scope.RunID})).Items[0]
	}
	var callers sync.WaitGroup
	for i := range sound + 4 {
		step := &appending{run: runs[i%len(runs)], fault: map[int]string{5: "panic", 11: "panic", 17: "statement", 23: "panic"}[i]}
		callers.Go(func() {
			defer func() { _ = recover() }()
			if err := desk.Ledger.Commit(t.Context(), step); err == nil && step.fault != "" {
				t.Errorf("a step with a %s was committed", step.fault)
			}
		})
	}
	callers.Wait()
	var appended int64
	for _, run := range must(desk.Ledger.Runs(t.Context(), ledger.Query{})).Items {
		appended += run.Head.Seq - 1
	}
	// A panic unwinds whoever was committing, whose own step may have been sound.
	if appended < sound-3 || appended > sound {
		t.Errorf("%d of %d sound steps were committed", appended, sound)
	}
	must(desk.Ledger.Verify(t.Context()))
}

// counted counts the transactions that a step takes part in. With a gate, its first waits there.
type counted struct {
	appending
	tries         int
	entered, gate chan struct{}
}

func (c *counted) Write(tx *ledger.Tx) error {
	if c.tries++; c.tries == 1 && c.gate != nil {
		close(c.entered)
		<-c.gate
	}
	return c.appending.Write(tx)
}

func TestAStepThatBreaksAUniqueKeyFailsAloneAndAtOnce(t *testing.T) {
	const size, broken = 8, 3
	desk := runstest.New(t)
	steps, errs := make([]*counted, 1+size), make([]error, 1+size)
	for i := range steps {
		run := must(desk.Ledger.Runs(t.Context(), ledger.Query{Name: desk.Open("u1").Scope.RunID})).Items[0]
		steps[i] = &counted{appending: appending{run: run}}
	}
	steps[broken].fault = "statement"
	// The first step holds the database until all the others wait, so they form one batch.
	first := steps[0]
	first.entered, first.gate = make(chan struct{}), make(chan struct{})
	var callers sync.WaitGroup
	for i, step := range steps {
		callers.Go(func() { errs[i] = desk.Ledger.Commit(t.Context(), step) })
		<-first.entered
	}
	for desk.Ledger.WaitingSteps() < size {
		runtime.Gosched()
	}
	close(first.gate)
	callers.Wait()
	// The batch is halved three times, and PostgreSQL tries each twice to rule out a race.
	const mostTries = 8
	for i, step := range steps {
		if (errs[i] != nil) != (i == broken) || step.tries > mostTries {
			t.Errorf("step %d ended with %v after %d tries", i, errs[i], step.tries)
		}
	}
}
