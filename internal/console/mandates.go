package console

import (
	"slices"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
)

type mandatesPage struct {
	Mandates []ledgerv1.Mandate
	Next     string
}

func (v *visit) mandates() error {
	mandates, next, err := list[ledgerv1.Mandate](v.ctx(), v.kube, "mandates", selection{fields: newest(), limit: pageSize, after: v.field("after")})
	if err != nil {
		return err
	}
	v.show("mandates", "Mandates", mandatesPage{mandates, v.nextPage(next)})
	return nil
}

// steersMandate reports whether a stop is the pause or the revocation of a mandate.
func steersMandate(stop ledgerv1.Stop) bool {
	return stop.Spec.Scope == model.StopMandate || stop.Spec.Scope == model.StopRevocation
}

type mandatePage struct {
	ledgerv1.Mandate
	// Stops say who paused or revoked it, and why.
	Stops                          []ledgerv1.Stop
	MayPause, MayResume, MayRevoke bool
	// Do and Reason are those of a form that failed.
	Do, Reason string
}

func (v *visit) mandate() error {
	page := mandatePage{Do: v.field("do"), Reason: v.field("reason")}
	if err := v.get(v.ctx(), &page.Mandate, "mandates", v.name()); err != nil {
		return err
	}
	state := page.Status.State
	if state != model.MandateActive {
		stops, _, err := list[ledgerv1.Stop](v.ctx(), v.kube, "stops", selection{})
		v.has("who paused or revoked it", err)
		page.Stops = slices.DeleteFunc(stops, func(stop ledgerv1.Stop) bool { return !steersMandate(stop) || stop.Spec.Target != page.Name })
	}
	page.MayPause = state == model.MandateActive && v.rights.may("create", "mandates/pause")
	page.MayResume = state == model.MandatePaused && page.Status.Owner == v.me.Name && v.rights.may("create", "mandates/resume")
	// The last wake of one that is spent may still be at work.
	page.MayRevoke = state != model.MandateRevoked && state != model.MandateExpired && v.rights.may("create", "mandates/revoke")
	v.show("mandate", "Mandate of "+page.Spec.CronJob, page)
	return nil
}

func (v *visit) steerMandate() error {
	err := errNoButton
	if do := v.field("do"); do == "pause" || do == "resume" || do == "revoke" {
		command := ledgerv1.MandateCommand{CommandOptions: v.commandOptions(), Reason: v.field("reason")}
		err = v.post(v.ctx(), "MandateCommand", &command, nil, "mandates", v.name(), do)
	}
	return v.conclude(err, v.mandate, "mandates", v.name())
}
