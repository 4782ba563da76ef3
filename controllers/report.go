package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
)

// stalling are the reasons that only an edit, or a person's command, ends.
var stalling = []string{
	v1alpha1.ReasonInvalid, v1alpha1.ReasonVersionTaken, v1alpha1.ReasonIncomplete, v1alpha1.ReasonCasesFailed,
	v1alpha1.ReasonPinMismatch, v1alpha1.ReasonGateFailed, v1alpha1.ReasonRolledBack, v1alpha1.ReasonDrifted, v1alpha1.ReasonControlUnsupported,
}

// report is what a controller found of one object. With no problems, it is Ready.
type report struct {
	problems []v1alpha1.Problem
	// reason and message are those of being Ready.
	reason, message string
	// waiting says that something may change soon without any event.
	waiting bool
}

func ready(reason, format string, args ...any) report {
	return report{reason: reason, message: fmt.Sprintf(format, args...)}
}

func (r *report) add(reason, path, format string, args ...any) {
	r.problems = append(r.problems, v1alpha1.Problem{Reason: reason, Path: clip(path), Message: clip(fmt.Sprintf(format, args...))})
}

func (r *report) addFaults(reason string, faults contract.Faults) {
	for _, fault := range faults {
		r.add(reason, fault.Path, "%s", fault.Message)
	}
}

// addFailedCases runs a pin's cases, and reports each that fails at the path that at gives for it.
func (r *report) addFailedCases(ctx context.Context, pin *pack.Pin, at func(int) string) {
	for i, result := range replay.Cases(ctx, pin) {
		if len(result.Failures) > 0 {
			r.add(v1alpha1.ReasonCasesFailed, at(i), "the case %q fails: %s", result.Name, result.Failures[0])
		}
	}
}

// foremost returns the problem that a condition names, and whether it stalls the object.
func (r *report) foremost() (reason, message string, stalled bool) {
	i := slices.IndexFunc(r.problems, func(problem v1alpha1.Problem) bool { return slices.Contains(stalling, problem.Reason) })
	problem := r.problems[max(i, 0)]
	message = contract.Fault{Path: problem.Path, Message: problem.Message}.String()
	if more := len(r.problems) - 1; more > 0 {
		message += fmt.Sprintf(" (and %d more)", more)
	}
	return problem.Reason, message, i >= 0
}

// apply sets the conditions, so that at most one of Reconciling and Stalled is present, and only while Ready is False.
func (r *report) apply(status *v1alpha1.Status, generation int64) {
	status.ObservedGeneration, status.Problems = generation, r.problems[:min(len(r.problems), v1alpha1.MaxProblems)]
	condition := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: r.reason, Message: r.message, ObservedGeneration: generation}
	var abnormal string
	if len(r.problems) > 0 {
		var stalled bool
		condition.Reason, condition.Message, stalled = r.foremost()
		condition.Status, abnormal = metav1.ConditionFalse, v1alpha1.ConditionReconciling
		if stalled {
			abnormal = v1alpha1.ConditionStalled
		}
	}
	meta.SetStatusCondition(&status.Conditions, condition)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if condition.Type, condition.Status = kind, metav1.ConditionTrue; kind == abnormal {
			meta.SetStatusCondition(&status.Conditions, condition)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
}

// clip keeps text within what a status field or an event may hold.
func clip(text string) string {
	if len(text) <= v1alpha1.MaxProblemLength {
		return text
	}
	return strings.ToValidUTF8(text[:v1alpha1.MaxProblemLength-3], "") + "..."
}
