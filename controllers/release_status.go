package controllers

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/promotion"
)

// mirror copies where the Release stands in the ledger into its status.
func (o *observation) mirror(ctx context.Context) error {
	status, history := &o.release.Status, o.standing.History
	status.Serving, status.Candidate, status.RollbackTarget, status.Gates, status.History = nil, nil, nil, nil, nil
	status.Admission = o.admission
	if serving := promotion.Serving(history); serving != nil {
		status.Serving = pinStatus(serving.Pin, serving.Digest, serving.Time)
	}
	if trial := o.standing.Trial; trial != nil {
		status.Candidate = pinStatus(trial.Pin, trial.Digest, trial.Since)
	}
	for _, gate := range o.standing.Verdicts {
		status.Gates = append(status.Gates, v1alpha1.GateStatus{Name: gate.Gate, Verdict: string(gate.Verdict), Message: clip(gate.Message)})
	}
	for _, event := range slices.Backward(history[max(0, len(history)-v1alpha1.MaxHistory):]) {
		status.History = append(status.History, v1alpha1.HistoryEvent{
			Time: seconds(event.Time), Event: string(event.Kind), Pack: shortRef(event.Pin.Pack), Digest: event.Digest,
			By: clip(event.By), Message: clip(event.Summary()),
		})
	}
	o.mirrorCandidate()
	target := promotion.RollbackTarget(history)
	if target == nil {
		return nil
	}
	pin, err := o.Ledger.Pin(ctx, o.key.Tenant, target.Digest)
	var found assessment
	if err == nil {
		err = o.assessEnvironment(ctx, "", pin, &found)
	}
	status.RollbackTarget = &v1alpha1.RollbackTarget{Pack: shortRef(target.Pin.Pack), Digest: target.Digest, Ready: err == nil && len(found.problems) == 0}
	if len(found.problems) > 0 {
		_, message, _ := found.foremost()
		status.RollbackTarget.Message = clip(message)
	}
	return err
}

// mirrorCandidate says whether spec.active may move to spec.candidate.
func (o *observation) mirrorCandidate() {
	conditions, pin := &o.release.Status.Conditions, o.candidate.pin
	if pin == nil && len(o.candidate.problems) == 0 {
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionCandidatePassed)
		return
	}
	condition := metav1.Condition{Type: v1alpha1.ConditionCandidatePassed, Status: metav1.ConditionUnknown, ObservedGeneration: o.release.Generation}
	found := o.candidate.report
	if pin != nil {
		switch withdrawal := promotion.Withdrawal(o.standing.History, pin.Digest); {
		case withdrawal != nil:
			found.add(v1alpha1.ReasonRolledBack, "", "%s was %s.", promotion.Name(pin.Exact), withdrawal.Withdrawal())
		case len(found.problems) == 0 && !promotion.MayServe(o.release.Spec.Gates, o.standing.History, pin.Digest):
			reason, why := o.gatesOf(pin)
			o.advise(&found, reason, "", pin)
			found.add(reason, "", "%s has not passed its gates: %s.", promotion.Name(pin.Exact), why)
		}
	}
	if len(found.problems) == 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, v1alpha1.ReasonPassed, "spec.active may move to "+promotion.Name(pin.Exact)+"."
	} else if reason, message, stalled := found.foremost(); stalled {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, reason, message
	} else {
		condition.Reason, condition.Message = reason, message
	}
	meta.SetStatusCondition(conditions, condition)
}

func pinStatus(pin spec.Pin, digest string, since time.Time) *v1alpha1.PinStatus {
	status := &v1alpha1.PinStatus{Pack: shortRef(pin.Pack), Digest: digest, Since: seconds(since)}
	for _, ref := range pin.Capabilities {
		status.Capabilities = append(status.Capabilities, shortRef(ref))
	}
	return status
}

func shortRef(ref spec.Ref) spec.Ref {
	short, _, _ := strings.Cut(string(ref), "@sha256:")
	return spec.Ref(short)
}

// seconds rounds as the API server stores, so that an unchanged status compares equal.
func seconds(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }
