package apiserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/runs"
)

func (h handlers) approve(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote) (runtime.Object, error) {
	if vote.ActionDigest == "" {
		return nil, apierrors.NewBadRequest("actionDigest is required to approve; read the action and its digest " +
			"from the subresource approvals/action, or run: kubectl writ approve " + name + " -n " + tenant.namespace)
	}
	return h.cast(ctx, tenant, name, vote, true)
}

func (h handlers) deny(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote) (runtime.Object, error) {
	if strings.TrimSpace(vote.Reason) == "" {
		return nil, apierrors.NewBadRequest("reason is required to deny; say why, for the requester and the record")
	}
	return h.cast(ctx, tenant, name, vote, false)
}

func (h handlers) lift(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote) (runtime.Object, error) {
	if strings.TrimSpace(vote.Reason) == "" {
		return nil, apierrors.NewBadRequest("reason is required to lift a denial; say why, for the record")
	}
	ballot, err := newBallot(ctx, tenant, name, vote)
	if err != nil {
		return nil, err
	}
	lifted, err := h.runs.Lift(ctx, ballot)
	if err != nil {
		return nil, err
	}
	return afterVote(tenant, lifted), nil
}

func newBallot(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote) (runs.Ballot, error) {
	voter, known := request.UserFrom(ctx)
	if !known {
		return runs.Ballot{}, apierrors.NewUnauthorized("a vote needs an authenticated user")
	}
	return runs.Ballot{
		Tenant: tenant.uid, Namespace: tenant.namespace, Approval: name, User: voter.GetName(), Groups: voter.GetGroups(),
		Aliases: vote.Aliases, Reason: vote.Reason, Shown: vote.ActionDigest,
	}, checkAliases(vote.Aliases)
}

func checkAliases(aliases []string) error {
	const most, longest = 16, 1024
	if len(aliases) > most || slices.ContainsFunc(aliases, func(alias string) bool { return len(alias) > longest }) {
		return apierrors.NewBadRequest(fmt.Sprintf("aliases may hold at most %d names, of %d bytes each", most, longest))
	}
	return nil
}

func (h handlers) cast(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote, approve bool) (runtime.Object, error) {
	ballot, err := newBallot(ctx, tenant, name, vote)
	if err != nil {
		return nil, err
	}
	ballot.Approve = approve
	asked, err := h.approvals.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	if asked.Spec.Promotes != "" {
		if err := h.releases.Sign(ctx, asked.Spec.Release, ballot); err != nil {
			return nil, err
		}
		return h.approvals.get(ctx, tenant, name)
	}
	cast, err := h.runs.Vote(ctx, ballot)
	if err != nil {
		return nil, err
	}
	return afterVote(tenant, cast), nil
}

// afterVote does not read the request again. That could fail, and report a vote that counted as one that did not.
func afterVote(tenant tenant, voted model.Approval) approval {
	converted := approvalAt(voted, voted.Votes[len(voted.Votes)-1].At)
	converted.Namespace = tenant.namespace
	return converted
}
