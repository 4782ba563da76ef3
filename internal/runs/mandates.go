package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
)

// CodeMandateRequired is the code of a CronJob's pod that nobody has granted a mandate.
const CodeMandateRequired = "mandate_required"

// Job is the Job that owns a pod.
type Job struct {
	UID string
	// CronJob and CronJobUID are those of its owner, if it has one.
	CronJob, CronJobUID string
	// Gone says that the Job no longer exists, so that nothing can be told of its owner.
	Gone bool
}

// Grant puts a mandate in force for a lifetime, if the serving pack allows it.
func (s *Service) Grant(ctx context.Context, tenant, namespace string, m model.Mandate, lifetime time.Duration) (model.Mandate, error) {
	if strings.HasPrefix(m.Owner, "system:serviceaccount:") {
		return m, failure(http.StatusForbidden, authorize.CodeMandateRefused, "Grant it as yourself.", "A mandate is a person's, and %s is a service account.", m.Owner)
	}
	if len(m.Reason) > MaxReasonBytes {
		return m, invalid("The reason may hold at most %d bytes.", MaxReasonBytes)
	}
	pin, err := (&session{Service: s, Gateway: Gateway{Workload: Workload{Tenant: tenant, Namespace: namespace, Release: m.Release}}}).servingPin(ctx)
	if err != nil {
		return m, err
	}
	m.ID = model.Name("mandate", rand.Text())
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		m.GrantedAt, m.ExpiresAt = tx.Now, tx.Now.Add(lifetime)
		if reason := authorize.CheckMandate(m, pin.Pack); reason != nil {
			return Refusal(reason)
		}
		return cmp.Or(checkSoleMandate(tx, tenant, m), tx.Grant(tenant, m))
	})
	return m, err
}

func checkSoleMandate(tx *ledger.Tx, tenant string, m model.Mandate) error {
	var latest *model.Mandate
	if err := tx.Read(func(r ledger.Reader) { r.LatestMandate(tenant, m.Release, m.CronJob, &latest) }); err != nil || latest == nil {
		return err
	}
	stops, err := tx.Stops(tenant, model.MandateStops(latest.ID))
	if state := latest.State(stops, tx.Now); state == model.MandateActive || state == model.MandatePaused {
		return failure(http.StatusConflict, authorize.CodeMandateRefused, "Revoke it first: kubectl writ mandate revoke "+latest.ID,
			"The CronJob %s has the mandate %s already.", m.CronJob, latest.ID)
	}
	return err
}

// The ways to steer a mandate.
const (
	PauseMandate  = "pause"
	ResumeMandate = "resume"
	RevokeMandate = "revoke"
)

// Steer pauses, resumes or revokes a mandate, wakes in progress included. Only its owner can resume it.
func (s *Service) Steer(ctx context.Context, mandate ledger.Mandate, how, by, reason string) error {
	stop := model.Stop{Key: model.StopKey(model.StopMandate, mandate.ID), By: by, Reason: reason}
	switch {
	case len(reason) > MaxReasonBytes:
		return invalid("The reason may hold at most %d bytes.", MaxReasonBytes)
	case how == RevokeMandate:
		stop.Key = model.StopKey(model.StopRevocation, mandate.ID)
	case how == ResumeMandate && by != mandate.Owner:
		return failure(http.StatusForbidden, authorize.CodeMandateRefused, "Ask them, or revoke it and grant your own.",
			"%s acts as %s, who alone can resume it.", mandate.ID, mandate.Owner)
	}
	err := s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		return tx.Once(mandate.Tenant, nil, func() error { return steer(ctx, tx, mandate, stop, how == ResumeMandate) })
	})
	if err != nil {
		return err
	}
	return s.guard.Publish(ctx)
}

// steer puts one of a mandate's stops in force, or lifts it.
func steer(ctx context.Context, tx *ledger.Tx, mandate ledger.Mandate, stop model.Stop, lift bool) error {
	stops, err := tx.Stops(mandate.Tenant, model.MandateStops(mandate.ID))
	if err != nil {
		return err
	}
	if lift && mandate.State(stops, tx.Now) == model.MandateRevoked {
		return failure(http.StatusConflict, authorize.CodeRevoked, "Grant a new one.", "%s is revoked, which is final.", mandate.ID)
	}
	if err := ledger.CheckVersion(ctx, mandate.ID, ledger.StopsVersion(stops...)); err != nil {
		return err
	}
	stop.At = tx.Now
	switch inForce := slices.ContainsFunc(stops, func(other model.Stop) bool { return other.Key == stop.Key }); {
	case inForce && lift:
		return tx.Resume(mandate.Tenant, stop)
	case !inForce && !lift:
		return tx.Stop(mandate.Tenant, stop)
	}
	return nil
}

// applyMandate keeps a CronJob's pod to its wake, if it has ever had a mandate or the pack wants one.
func (c *session) applyMandate(ctx context.Context) error {
	required := c.pin.Pack.Spec.Runs.Mandates != nil
	if (c.Job.CronJob == "" && !c.Job.Gone) || (c.run != nil && (c.run.Grant != nil || c.run.Executes != "")) {
		return nil
	}
	var mandate *model.Mandate
	if err := c.ledger.Peek(ctx, func(r ledger.Reader) { r.LatestMandate(c.Tenant, c.Release, c.Job.CronJob, &mandate) }); err != nil {
		return err
	}
	switch {
	case mandate == nil && !required:
		return nil
	case c.Job.Gone:
		return failure(http.StatusForbidden, CodeMandateRequired, "Stop.", "The Job of the pod %s is gone, so what woke it cannot be verified.", c.Pod)
	case mandate == nil || mandate.CronJobUID != c.Job.CronJobUID:
		return failure(http.StatusForbidden, CodeMandateRequired, "Its owner must run: kubectl writ mandate grant "+c.Job.CronJob+" -n "+c.Namespace,
			"The CronJob %s has no mandate in the Release %s.", c.Job.CronJob, c.Release)
	case c.run != nil:
		return notFound("run", c.run.ID)
	case c.user != nil:
		return failure(http.StatusForbidden, CodeMandateRequired, "Send no user's token.", "A wake acts as its mandate's owner, and for nobody else.")
	}
	return c.wake(ctx)
}

// wake joins the run of the pod's Job, which is opened the first time. A Job never gets a second.
func (c *session) wake(ctx context.Context) error {
	group := model.Digest("wake", c.Release, c.Job.UID)
	var existing ledger.Run
	err := c.ledger.Peek(ctx, func(r ledger.Reader) { r.GroupRun(c.Tenant, group, &existing) })
	if err == nil && existing.ID == "" {
		err = c.ledger.Update(ctx, func(tx *ledger.Tx) error {
			var mandate *model.Mandate
			existing.ID = ""
			err := tx.Read(func(r ledger.Reader) {
				r.GroupRun(c.Tenant, group, &existing)
				r.LatestMandate(c.Tenant, c.Release, c.Job.CronJob, &mandate)
			})
			if err != nil || existing.ID != "" {
				return err
			}
			existing.ID = model.Name("run", rand.Text())
			return c.openWake(ctx, tx, *mandate, existing.ID, group)
		})
	}
	if err == nil {
		err = c.recallRun(ctx, existing.ID)
	}
	if err == nil {
		err = c.checkOpening()
	}
	if err != nil {
		return err
	}
	c.user = c.opening.User
	c.pin, err = c.ledger.Pin(ctx, c.Tenant, c.run.Pin)
	return err
}

func (c *session) openWake(ctx context.Context, tx *ledger.Tx, mandate model.Mandate, id, group string) error {
	environment, err := canon.Digest(c.release.Environment)
	if err != nil {
		return err
	}
	stops, err := tx.Stops(c.Tenant, model.MandateStops(mandate.ID))
	if err != nil {
		return err
	}
	run, opening, reason := authorize.OpenWake(mandate, c.pin, model.Run{
		ID: id, Owner: c.owner(), OpenedAt: tx.Now, Environment: environment, Containment: c.release.Containment.Effective(),
	}, c.Job.UID, stops)
	if reason != nil {
		return Refusal(reason)
	}
	c.run, c.opening = &ledger.Run{Tenant: c.Tenant, Run: *run}, opening
	if err := c.store(ctx, tx, group); err != nil {
		return err
	}
	return tx.Wake(c.run, mandate)
}
