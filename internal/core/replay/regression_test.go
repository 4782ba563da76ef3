package replay

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestARegressionFailsUntilThePackIsFixed(t *testing.T) {
	t.Parallel()
	l := refundLedger(t)
	regression, err := NewRegression(t.Context(), l.recordedRun(), l.pin, paidRefund, l)
	if err != nil {
		t.Fatal(err)
	}
	if err := regression.Reproduce(t.Context()); err != nil {
		t.Fatal(err)
	}
	want := Answer{Verdict: spec.Pending, Rule: "LARGE"}
	c := regression.Expecting("a refund of 2,000 needs approval", want)
	if len(c.Steps) != 2 {
		t.Fatalf("want the look-up and the refund, got %+v", c.Steps)
	}
	for limit, fixed := range map[string]bool{"3000": false, "1000": true} {
		pin := packtest.Pin(t, gateAbove(limit)...)
		if got, err := regression.Decide(t.Context(), pin); err != nil || got.Meets(want) != fixed {
			t.Errorf("with a gate above %s, got %s, %v", limit, got, err)
		}
		if failures := Case(t.Context(), pin, c).Failures; (len(failures) == 0) != fixed {
			t.Errorf("with a gate above %s, the case's failures are %q", limit, failures)
		}
	}
}

func TestSomeDecisionsMakeNoRegression(t *testing.T) {
	t.Parallel()
	l := refundLedger(t)
	if _, err := NewRegression(t.Context(), l.recordedRun(), l.pin, 1, l); !errors.Is(err, ErrNoCase) {
		t.Errorf("a run's opening gave %v", err)
	}

	l.call("money.refund", `{"order":"o1","amount":2000}`, `{}`, spec.Repeat)
	repeat, err := NewRegression(t.Context(), l.recordedRun(), l.pin, l.head.Seq, l)
	if err != nil {
		t.Fatal(err)
	}
	if err := repeat.Reproduce(t.Context()); !errors.Is(err, ErrNoCase) {
		t.Errorf("a repeat gave %v", err)
	}

	delete(l.payloads, 3)
	if _, err := NewRegression(t.Context(), l.recordedRun(), l.pin, paidRefund, l); !errors.Is(err, ErrMissing) {
		t.Errorf("a call whose evidence was erased gave %v", err)
	}
}

func TestAPolicyErrorMeetsNoExpectation(t *testing.T) {
	if broken := (Answer{Verdict: spec.Fail, Code: authorize.CodePolicyError}); broken.Meets(Answer{Verdict: spec.Fail}) {
		t.Error("a policy that cannot be evaluated counts as a fix")
	}
}
