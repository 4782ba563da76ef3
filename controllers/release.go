package controllers

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/readiness"
	"github.com/writ-dev/writ/internal/manager/releases"
	"github.com/writ-dev/writ/internal/runs"
)

func (c *Controllers) setUpReleases(manager ctrl.Manager) error {
	all := c.allInNamespace(&v1alpha1.ReleaseList{})
	return ctrl.NewControllerManagedBy(manager).For(&v1alpha1.Release{}).
		Watches(&v1alpha1.ContextPack{}, all).Watches(&v1alpha1.Capability{}, all).Watches(&v1alpha1.ApprovalGate{}, all).
		WatchesRawSource(source.Func(c.followCommands)).
		// A replay takes seconds, and must not hold up another Release's rollback.
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(reconciler(c, c.observeRelease))
}

// followCommands has a rollback, a sign-off or a score show in the status at once.
func (c *Controllers) followCommands(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case key := <-c.Releases.Changed():
				queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: key.Namespace, Name: key.Name}})
			}
		}
	}()
	return nil
}

func (c *Controllers) observeRelease(ctx context.Context, tenant string, release *v1alpha1.Release) (found report, err error) {
	key := releases.Key{Tenant: tenant, Namespace: release.Namespace, Name: release.Name}
	o := &observation{Controllers: c, key: key, release: release}
	found.addFaults(v1alpha1.ReasonInvalid, readiness.CheckRelease(release.Namespace, release.Name, release.Spec))
	if awaits, err := c.Ledger.AwaitsAdoption(ctx, tenant, release.Namespace); err != nil {
		return found, err
	} else if awaits {
		found.add(v1alpha1.ReasonNamespaceRecreated, "", "Calls are held, since a deleted namespace of this name left records. %s",
			runs.AdoptionAdvice(release.Namespace))
	}
	if len(found.problems) > 0 {
		o.standing.History, err = c.Releases.History(ctx, key)
	} else {
		err = o.advance(ctx)
	}
	if err == nil {
		err = o.admitServing(ctx)
	}
	if err != nil {
		return found, err
	}
	if len(found.problems) == 0 {
		found = o.report()
	}
	return found, o.mirror(ctx)
}

// observation is one look at a Release.
type observation struct {
	*Controllers
	key     releases.Key
	release *v1alpha1.Release

	active, candidate assessment
	standing          releases.Standing
	// admission is that of the serving pin, if its pack names profiles.
	admission *v1alpha1.Admission
}

func (o *observation) advance(ctx context.Context) (err error) {
	s := o.release.Spec
	if o.active, err = o.assess(ctx, "spec.active", s.Active); err != nil {
		return err
	}
	if s.Candidate != nil {
		if o.candidate, err = o.assess(ctx, "spec.candidate", *s.Candidate); err != nil {
			return err
		}
	}
	approvers, err := o.Releases.Approvers(ctx, o.key.Namespace, s.Gates)
	if err != nil {
		return err
	}
	connections, err := o.connections(ctx)
	if err != nil {
		return err
	}
	o.standing, err = o.Releases.Advance(ctx, o.key, promotion.Desired{
		Active: o.active.pin, Candidate: o.candidate.pin, Rules: promotion.Rules{Gates: s.Gates, Approvers: approvers},
		Environment: promotion.Environment{Release: s.Environment, Connections: connections},
	})
	return err
}

// connections returns those of the active pin and, since it may be another, of the one that serves.
func (o *observation) connections(ctx context.Context) (map[string]spec.Connection, error) {
	history, err := o.Releases.History(ctx, o.key)
	var refs []spec.Ref
	if serving := promotion.Serving(history); serving != nil {
		refs = serving.Pin.Capabilities
	}
	if o.active.pin != nil {
		refs = slices.Concat(refs, o.active.pin.Exact.Capabilities)
	}
	connections := map[string]spec.Connection{}
	for _, ref := range refs {
		if version, _ := ref.Parse(); err == nil {
			connections[version.String()], err = o.Ledger.Connection(ctx, o.key.Tenant, version)
		}
	}
	return connections, err
}

// report is Ready while the active pin serves, whatever becomes of a candidate.
func (o *observation) report() report {
	found, history := o.active.report, o.standing.History
	found.waiting = o.release.Spec.Candidate != nil
	if o.active.pin == nil {
		return found
	}
	serving, meanwhile := promotion.Serving(history), "Nothing serves."
	if serving != nil {
		meanwhile = promotion.Name(serving.Pin) + " serves."
	}
	if o.admission != nil && len(o.admission.Unmet) > 0 {
		meanwhile = fmt.Sprintf("%s would serve, but its calls are refused, since %s.", promotion.Name(serving.Pin), o.admission.Unmet[0])
	}
	name := promotion.Name(o.active.pin.Exact)
	switch withdrawal := promotion.Withdrawal(history, o.active.pin.Digest); {
	case withdrawal != nil:
		found.problems = nil
		found.add(v1alpha1.ReasonRolledBack, "spec.active", "%s was %s. %s Move spec.active off it, or run: kubectl writ reinstate %s %s",
			name, withdrawal.Withdrawal(), meanwhile, o.key.Name, name)
	case serving != nil && serving.Digest == o.active.pin.Digest:
		found.reason, found.message = v1alpha1.ReasonServing, meanwhile
	case len(found.problems) == 0:
		reason, why := o.gatesOf(o.active.pin)
		found.waiting = true
		o.advise(&found, reason, "spec.active", o.active.pin)
		found.add(reason, "spec.active", "%s has not passed its gates: %s. %s", name, why, meanwhile)
	}
	return found
}

// advise says why other Releases judge a pin, if they do, and how it gets through.
func (o *observation) advise(found *report, reason, path string, pin *promotion.Pin) {
	if trial := o.standing.Trial; trial != nil && trial.Digest == pin.Digest && len(trial.Predecessors) > 0 {
		found.add(reason, path, "%s", trial.Advice(o.key.Namespace, o.key.Name))
	}
}

// gatesOf says what keeps a pin that is ready from having passed.
func (o *observation) gatesOf(pin *promotion.Pin) (reason, why string) {
	gate := promotion.Blocking(o.standing.Verdicts)
	if trial := o.standing.Trial; trial == nil || trial.Digest != pin.Digest || gate == nil {
		return v1alpha1.ReasonGatesPending, "it is judged once spec.active serves"
	}
	// A comparison is made once, so one that settled nothing will not pass by waiting.
	final := map[string]bool{promotion.ReplayGate: o.standing.Trial.Findings.Replay != nil, promotion.ShadowGate: o.standing.Trial.Findings.Shadow != nil}
	if slices.ContainsFunc(o.standing.Verdicts, func(gate promotion.GateVerdict) bool {
		return !gate.Acceptable && (gate.Verdict == promotion.GateFailed || (gate.Verdict == promotion.GateInconclusive && final[gate.Gate]))
	}) {
		return v1alpha1.ReasonGateFailed, promotion.Explain(o.standing.Verdicts)
	}
	return v1alpha1.ReasonGatesPending, promotion.Explain(o.standing.Verdicts)
}
