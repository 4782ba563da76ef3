package store_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// appending adds an entry to a run, or goes wrong as it is told to.
type appending struct {
	run   store.Run
	fault string
}

func (a *appending) Read(r store.Reader) { r.RunState(&a.run) }
func (*appending) Durable() bool         { return true }

func (a *appending) Write(tx *store.Tx) error {
	switch a.fault {
	case "panic":
		panic("a fault in one step")
	case "statement":
		// The entry that this would add is there already.
		a.run.Head = record.Head{}
	}
	return tx.Runs().Append(&a.run, must(store.NewContent(record.KindUsage, a.run.Progress, nil)), authorize.Changes{Progress: a.run.Progress})
}

func TestAStepThatFailsTakesNoOtherWithIt(t *testing.T) {
	const sound = 30
	f := newFixture(t)
	runs := make([]store.Run, 3)
	for i := range runs {
		runs[i] = *f.run(fmt.Sprint("run-", i))
	}
	var callers sync.WaitGroup
	for i := range sound + 4 {
		step := &appending{run: runs[i%len(runs)], fault: map[int]string{5: "panic", 11: "panic", 17: "statement", 23: "panic"}[i]}
		callers.Go(func() {
			defer func() { _ = recover() }()
			if err := f.Commit(t.Context(), step); err == nil && step.fault != "" {
				t.Errorf("a step with a %s was committed", step.fault)
			}
		})
	}
	callers.Wait()
	var appended int
	for _, run := range runs {
		appended += f.verify(run.ID) - 1
	}
	// A panic unwinds whoever was committing, whose own step may have been sound.
	if appended < sound-3 || appended > sound {
		t.Errorf("%d of %d sound steps were committed", appended, sound)
	}
}

// counted counts the transactions that a step takes part in. With a gate, its first waits there.
type counted struct {
	appending
	tries         int
	entered, gate chan struct{}
}

func (c *counted) Write(tx *store.Tx) error {
	if c.tries++; c.tries == 1 && c.gate != nil {
		close(c.entered)
		<-c.gate
	}
	return c.appending.Write(tx)
}

func TestAStepThatBreaksAUniqueKeyFailsAloneAndAtOnce(t *testing.T) {
	const size, broken = 8, 3
	f := newFixture(t)
	steps, errs := make([]*counted, 1+size), make([]error, 1+size)
	for i := range steps {
		run := *f.run(fmt.Sprint("run-", i))
		steps[i] = &counted{appending: appending{run: run}}
	}
	steps[broken].fault = "statement"
	// The first step holds the database until all the others wait, so they form one batch.
	first := steps[0]
	first.entered, first.gate = make(chan struct{}), make(chan struct{})
	var callers sync.WaitGroup
	for i, step := range steps {
		callers.Go(func() { errs[i] = f.Commit(t.Context(), step) })
		<-first.entered
	}
	for f.WaitingSteps() < size {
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

func TestAStepCanAppendTwiceToOneRun(t *testing.T) {
	f := newFixture(t)
	run := f.run("r1")
	must(0, f.Commit(t.Context(), store.WriteStep(func(tx *store.Tx) error {
		must(0, tx.Runs().Close(run))
		return tx.Runs().Record(run, record.KindLink, "a link", nil, run.Progress)
	})))
	f.equal("entries", f.verify("r1"), 3)
	f.update(func(tx *store.Tx) {
		f.equal("the run", must(tx.Runs().Get(tenant, "r1")), run)
		f.equal("open runs", field("ID", must(tx.Runs().Open(tenant, 10))), "")
	})
}
