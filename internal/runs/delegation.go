package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// delegationBody is the body of the entry in which a run hands on part of its authority.
type delegationBody struct {
	Child string       `json:"child"`
	Agent string       `json:"agent"`
	Grant *model.Grant `json:"grant"`
	Given model.Share  `json:"given_so_far"`
}

// Delegate opens a child of a run for another agent, which needs only the child's id to act in it.
func (s *Service) Delegate(ctx context.Context, gateway Gateway, posted uplink.Posted) (uplink.Run, error) {
	var asked authorize.Child
	c, err := s.resume(ctx, gateway, posted.Scope)
	if err == nil {
		err = decodePosted(posted.Body, &asked)
	}
	if err != nil {
		return uplink.Run{}, err
	}
	var extra []string
	for _, b := range builtins() {
		if tool := b.offered(c.pin); tool != nil {
			extra = append(extra, tool.Capability)
		}
	}
	child := &session{Service: s, Gateway: gateway}
	_, err = c.update(ctx, func(tx *ledger.Tx, _ model.Progress) error {
		if err := c.mayAct(tx, ""); err != nil {
			return err
		}
		made, reason := authorize.Delegate(c.pin, c.request(tx.Now), model.Name("run", rand.Text()), asked, extra)
		if reason != nil {
			return Refusal(reason)
		}
		child.run, child.opening, child.user = &ledger.Run{Tenant: c.Tenant, Run: *made.Run}, made.Opening, made.Opening.User
		content, err := ledger.NewContent(record.KindDelegation, delegationBody{made.Run.ID, asked.Agent, made.Run.Grant, made.Parent.Given}, nil)
		if err = cmp.Or(err, c.checkListed(asked.Agent)); err == nil {
			err = child.store(ctx, tx, "")
		}
		if err == nil {
			err = expose(tx, c.pin, c.run, c.Pod, made.Exposure)
		}
		if err != nil {
			return err
		}
		return tx.Append(c.run, content, authorize.Changes{Progress: made.Parent})
	})
	if err != nil {
		return uplink.Run{}, err
	}
	return child.view(child.run.OpenedAt, nil), nil
}

func (c *session) checkListed(account string) error {
	if slices.Contains(c.release.ServiceAccounts, account) {
		return nil
	}
	return failure(http.StatusForbidden, authorize.CodeRevoked, "An admin must add it to spec.serviceAccounts.",
		"Release %s does not list the service account %s, through which this authority passes.", c.Release, account)
}

// enterGranted joins a run whose user is the one that it was opened with: its agent holds no token of theirs.
func (c *session) enterGranted(scope uplink.Scope) error {
	run := c.run
	switch isWake := run.Grant != nil && len(run.Ancestry()) == 0; {
	case run.Owner.Release != c.Release || run.Owner.ServiceAccount != c.ServiceAccount,
		c.user != nil && (c.user.ID != run.Owner.User || c.user.Issuer != run.Owner.Issuer),
		isWake && run.Grant.Job != c.Job.UID, (run.Executes != "") != scope.Executing:
		return notFound("run", scope.RunID)
	}
	err := c.checkOpening()
	for _, ancestor := range run.Ancestry() {
		err = cmp.Or(err, c.checkListed(ancestor.ServiceAccount))
	}
	if err == nil {
		c.user = c.opening.User
	}
	return err
}

// Revoke closes a run that descends from the caller's, and so all that descend from that.
func (s *Service) Revoke(ctx context.Context, gateway Gateway, posted uplink.Posted) (uplink.Run, error) {
	var asked struct {
		Run string `json:"run_id"`
	}
	c, err := s.resume(ctx, gateway, posted.Scope)
	if err == nil {
		err = decodePosted(posted.Body, &asked)
	}
	if err != nil {
		return uplink.Run{}, err
	}
	child := &session{Service: s, Gateway: gateway}
	err = child.recallRun(ctx, asked.Run)
	if errors.Is(err, ledger.ErrNotFound) ||
		(err == nil && !slices.ContainsFunc(child.run.Ancestry(), func(above model.Principal) bool { return above.Run == c.run.ID })) {
		return uplink.Run{}, notFound("child run", asked.Run)
	}
	if err != nil {
		return uplink.Run{}, err
	}
	return child.close(ctx)
}
