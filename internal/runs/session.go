package runs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/identity"
	"github.com/writ-dev/writ/internal/uplink"
)

// Gateway is the sender of an uplink request.
type Gateway struct {
	Workload
	Features []string
}

func (g Gateway) owner() model.Owner {
	return model.Owner{Namespace: g.Namespace, Release: g.Release, ServiceAccount: g.ServiceAccount}
}

// supports refuses a gateway that could not enforce all of a pin.
func (g Gateway) supports(pin *pack.Pin) error {
	var needed []string
	if len(pin.Pack.Redactions) > 0 {
		needed = append(needed, uplink.FeatureRedact)
	}
	if pin.Pack.Executes() {
		needed = append(needed, uplink.FeatureExecute)
	}
	for _, capability := range pin.Capabilities {
		if capability.Spec.HTTP != nil {
			needed = append(needed, uplink.FeatureHTTP)
		} else {
			needed = append(needed, uplink.FeatureMCP)
		}
		if reconcile := capability.Spec.Reconcile; setsEncoding(capability.Spec.HTTP) || reconcile != nil && setsEncoding(reconcile.HTTP) {
			needed = append(needed, uplink.FeatureHTTPEncoding)
		}
	}
	return g.has(pin.Pack.Version.String(), needed)
}

func setsEncoding(operation *spec.HTTPOperation) bool {
	return operation != nil && (len(operation.Joined) > 0 || operation.Body != "" || operation.ContentType != "")
}

// has refuses a gateway that lacks a feature which something needs.
func (g Gateway) has(needer string, needed []string) error {
	for _, feature := range needed {
		if !slices.Contains(g.Features, feature) {
			return failure(http.StatusForbidden, CodeGatewayTooOld, "Restart the pod, so that it gets the current gateway.",
				"%s needs the feature %q, which this pod's gateway lacks.", needer, feature)
		}
	}
	return nil
}

// session is one request of an agent, with who makes it and under what.
type session struct {
	*Service
	Gateway
	release spec.Release
	pin     *pack.Pin
	user    *spec.User
	// run and opening are nil until the session has joined a run.
	run     *ledger.Run
	opening *authorize.Opening
}

// admitted returns the gateway's Release, if that lists its service account now.
func (s *Service) admitted(ctx context.Context, gateway Gateway) (spec.Release, error) {
	release, err := s.cluster.Release(ctx, gateway.Namespace, gateway.Release)
	switch {
	case errors.Is(err, ErrNotFound):
		return release, failure(http.StatusFailedDependency, CodeNotServing, "An admin must apply it.",
			"There is no Release %s in %s.", gateway.Release, gateway.Namespace)
	case err == nil && !slices.Contains(release.ServiceAccounts, gateway.ServiceAccount):
		return release, failure(http.StatusForbidden, CodeGatewayRefused, "An admin must add it to spec.serviceAccounts.",
			"Release %s does not list the service account %s.", gateway.Release, gateway.ServiceAccount)
	case release.Containment == spec.ContainmentNetwork && !gateway.Contained:
		return release, failure(http.StatusForbidden, CodeGatewayRefused, "Restart the pod.",
			"Release %s has Network containment, which the pod %s was created without.", gateway.Release, gateway.Pod)
	}
	return release, err
}

// begin starts a session in the run that scope names, or else under the serving pin.
func (s *Service) begin(ctx context.Context, gateway Gateway, scope uplink.Scope) (*session, error) {
	if err := s.limiter.admit(gateway.Tenant); err != nil {
		return nil, err
	}
	if err := s.guard.Hold(); err != nil {
		return nil, err
	}
	if err := s.checkAdoption(ctx, gateway); err != nil {
		return nil, err
	}
	release, err := s.admitted(ctx, gateway)
	if err != nil {
		return nil, err
	}
	c := &session{Service: s, Gateway: gateway, release: release}
	if scope.RunID != "" {
		err = c.enter(ctx, scope)
	} else if c.pin, err = c.servingPin(ctx); err == nil {
		err = c.verify(ctx, scope.UserToken)
	}
	if err == nil {
		err = c.applyMandate(ctx)
	}
	if err == nil {
		err = c.requireControls(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c, gateway.supports(c.pin)
}

func (c *session) servingPin(ctx context.Context) (*pack.Pin, error) {
	history, err := c.ledger.History(ctx, c.Tenant, c.Release)
	if err != nil {
		return nil, err
	}
	serving := promotion.Serving(history)
	if serving == nil {
		return nil, failure(http.StatusFailedDependency, CodeNotServing,
			"An admin can see why with: kubectl writ status "+c.Release+" -n "+c.Namespace, "Release %s serves no pin yet.", c.Release)
	}
	return c.ledger.Pin(ctx, c.Tenant, serving.Digest)
}

func (c *session) verify(ctx context.Context, token string) (err error) {
	if token == "" || c.release.Identity == nil {
		return nil
	}
	var claims []string
	if c.pin != nil {
		claims = c.pin.Pack.Claims
	}
	switch c.user, err = c.verifier.Verify(ctx, *c.release.Identity, token, claims); {
	case errors.Is(err, identity.ErrInvalid):
		return failure(http.StatusUnauthorized, CodeTokenInvalid, "Send a current token of the Release's issuer.", "%v.", err)
	case errors.Is(err, identity.ErrUnavailable):
		return failure(http.StatusServiceUnavailable, uplink.CodeUnavailable, "Nothing was sent. Try again later.", "%v.", err)
	}
	return err
}

// enter joins a run that exists. One that belongs to someone else is answered just as one that does not.
func (c *session) enter(ctx context.Context, scope uplink.Scope) error {
	err := c.recallRun(ctx, scope.RunID)
	if err == nil {
		c.pin, err = c.ledger.Pin(ctx, c.Tenant, c.run.Pin)
	} else if errors.Is(err, ledger.ErrNotFound) {
		err = nil
	}
	if err == nil {
		err = c.verify(ctx, scope.UserToken)
	}
	if err != nil {
		return err
	}
	if c.pin != nil && (c.run.Grant != nil || c.run.Executes != "") {
		return c.enterGranted(scope)
	}
	if c.pin == nil || c.run.Owner.Key() != authorize.OwnerFor(c.owner(), c.pin.Pack, c.user).Key() {
		return notFound("run", scope.RunID)
	}
	return c.checkOpening()
}

// recallRun joins a run, whose Progress and Head may be out of date. It has no opening if that was erased.
func (c *session) recallRun(ctx context.Context, id string) error {
	if c.run, c.opening = c.recall.run(c.Tenant, id); c.run != nil {
		return nil
	}
	err := c.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if c.run, err = tx.Run(c.Tenant, id); err != nil {
			return err
		}
		return c.readOpening(tx)
	})
	if err == nil && c.opening != nil {
		c.recall.add(c.run, c.opening)
	}
	return err
}

func (c *session) readOpening(tx *ledger.Tx) error {
	c.opening = nil
	if err := tx.Payload(c.Tenant, c.run.ID, 1, &c.opening); !errors.Is(err, replay.ErrMissing) {
		return err
	}
	return nil
}

func (c *session) checkOpening() error {
	if c.opening == nil {
		return failure(http.StatusGone, CodePayloadErased, "Open a new run.", "What run %s held has been erased.", c.run.ID)
	}
	return nil
}

// request describes the run at a given time, for the entry that will come next.
func (c *session) request(now time.Time) authorize.Request {
	return authorize.Request{
		Run: &c.run.Run, Opening: c.opening, Progress: c.run.Progress, Seq: c.run.Head.Seq + 1, Now: now, User: c.user,
		Revision: authorize.CurrentRevision,
	}
}

// reload reads the run again, as it is in tx, with what it inherits from its user's other runs in the pod.
func (c *session) reload(tx *ledger.Tx) error {
	run, err := tx.Run(c.Tenant, c.run.ID)
	if err != nil {
		return err
	}
	if c.run = run; !run.Progress.Closed {
		return tx.Read(func(r ledger.Reader) { c.inherit(r, &run.Progress, true) })
	}
	// An erasure closes its runs, perhaps through another manager.
	c.recall.forget(c.Tenant, run.ID)
	return cmp.Or(c.readOpening(tx), c.checkOpening())
}

// payloads decodes the payloads of a run's entries.
func payloads(tx *ledger.Tx, run *ledger.Run) func(int64, any) error {
	return func(seq int64, into any) error { return tx.Payload(run.Tenant, run.ID, seq, into) }
}
