package console

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/contract"
)

// standing is a Release with how it is doing.
type standing struct {
	v1alpha1.Release
	State badge
	// Unmet are the controls that what serves lacks, and Troubles the other reasons why it is not Ready.
	Unmet, Troubles []string
	// Stop is the one that covers just this Release.
	Stop *ledgerv1.Stop
}

func standingOf(release v1alpha1.Release, stops []ledgerv1.Stop) standing {
	s := standing{Release: release, State: badge{"Starting", "plain"}}
	switch ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil:
	case ready.Status == metav1.ConditionTrue:
		s.State = badge{"Serving", "good"}
	case ready.Reason == v1alpha1.ReasonRolledBack:
		s.State, s.Troubles = badge{"Rolled back", "warn"}, []string{ready.Message}
	default:
		s.State, s.Troubles = badge{"Not ready", "warn"}, []string{ready.Message}
	}
	if admission := release.Status.Admission; admission != nil && len(admission.Unmet) > 0 {
		s.State, s.Unmet = badge{"Refusing calls", "bad"}, admission.Unmet
	}
	// The condition names only the first problem.
	if len(release.Status.Problems) > 0 {
		s.Troubles = nil
	}
	for _, problem := range release.Status.Problems {
		if !slices.Contains(s.Unmet, problem.Message) {
			s.Troubles = append(s.Troubles, contract.Fault{Path: problem.Path, Message: problem.Message}.String())
		}
	}
	for _, stop := range stops {
		own := stop.Spec.Scope == "release" && stop.Spec.Target == release.Name
		if own {
			s.Stop = &stop
		}
		if own || stop.Spec.Scope == "namespace" {
			s.State = badge{"Stopped", "bad"}
		}
	}
	return s
}

// stops leaves out those of mandates, which have their own pages: a revocation never ends.
func (v *visit) stops() []ledgerv1.Stop {
	stops, _, err := list[ledgerv1.Stop](v.ctx(), v.kube, "stops", selection{})
	v.has("what is stopped", err)
	return slices.DeleteFunc(stops, steersMandate)
}

type releasesPage struct {
	Releases []standing
	Stops    []ledgerv1.Stop
}

func (v *visit) releases() error {
	releases, _, err := list[v1alpha1.Release](v.ctx(), v.kube, "releases", selection{})
	if err != nil {
		return err
	}
	page := releasesPage{Stops: v.stops()}
	for _, release := range releases {
		page.Releases = append(page.Releases, standingOf(release, page.Stops))
	}
	v.show("releases", "Releases", page)
	return nil
}

type releasePage struct {
	standing
	Stops     []ledgerv1.Stop
	Proposals []ledgerv1.Proposal
	// History has the newest event first. Its pin is the one that serves, which the Release's status only follows.
	History ledgerv1.History
	// Back is what a rollback would go back to, unless the status is behind.
	Back                                     *v1alpha1.RollbackTarget
	MayRollBack, MayStop, MayResume, MayDiff bool
	// Do and Reason are those of a form that failed.
	Do, Reason string
}

func (v *visit) release() error {
	var release v1alpha1.Release
	if err := v.get(v.ctx(), &release, "releases", v.name()); err != nil {
		return err
	}
	page := releasePage{
		Stops: v.stops(), Do: v.field("do"), Reason: v.field("reason"),
		MayRollBack: v.rights.may("create", "histories/rollback"), MayDiff: v.rights.may("create", "histories/diff"),
		MayStop: v.rights.may("create", "stops"), MayResume: v.rights.may("create", "stops/resume"),
	}
	page.standing, page.Proposals = standingOf(release, page.Stops), v.proposalsOf(release.Name)
	// A Release that has only just been made has no history.
	if err := v.get(v.ctx(), &page.History, "histories", v.name()); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	slices.Reverse(page.History.Events)
	if serving, mirrored := page.History.Serving, release.Status.Serving; serving != nil && mirrored != nil && serving.Digest == mirrored.Digest {
		page.Back = release.Status.RollbackTarget
	}
	v.show("release", "Release "+release.Name, page)
	return nil
}

func (v *visit) changeRelease() error {
	var err error
	options := v.commandOptions()
	switch do, reason, pin := v.field("do"), v.field("reason"), v.field("pin"); {
	case reason == "":
		err = errNoReason
	case do == "rollback" && pin != "":
		command := ledgerv1.PinCommand{CommandOptions: options, Pin: pin, Reason: reason}
		err = v.post(v.ctx(), "PinCommand", &command, nil, "histories", v.name(), "rollback")
	case do == "stop":
		stop := ledgerv1.Stop{CommandOptions: options, Spec: ledgerv1.StopSpec{Scope: "release", Target: v.name(), Reason: reason}}
		err = v.post(v.ctx(), "Stop", &stop, nil, "stops")
	case do == "resume" && v.field("stop") != "":
		resumption := ledgerv1.Resumption{CommandOptions: options, Reason: reason}
		err = v.post(v.ctx(), "Resumption", &resumption, nil, "stops", v.field("stop"), "resume")
	default:
		err = errNoButton
	}
	return v.conclude(err, v.release, "releases", v.name())
}

func (v *visit) diff() error {
	var release v1alpha1.Release
	if err := v.get(v.ctx(), &release, "releases", v.name()); err != nil {
		return err
	}
	candidate, replay := release.Status.Candidate, release.Spec.Gates.Replay
	if candidate == nil {
		return apierrors.NewBadRequest("the Release " + release.Name + " has no candidate to compare")
	}
	request := ledgerv1.DiffRequest{Pin: &ledgerv1.Pin{Pack: string(candidate.Pack)}, Window: string(replay.Window), MaxCalls: replay.MaxCalls}
	for _, ref := range candidate.Capabilities {
		request.Pin.Capabilities = append(request.Pin.Capabilities, string(ref))
	}
	var diff ledgerv1.Diff
	if err := v.post(v.ctx(), "DiffRequest", &request, &diff, "histories", v.name(), "diff"); err != nil {
		return err
	}
	v.show("diff", "Changes to "+release.Name, diff)
	return nil
}
