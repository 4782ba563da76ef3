package apiserver

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/approvals"
)

func (h *handlers) approve(ctx context.Context, r apiRequest, vote *ledgerv1.Vote) (runtime.Object, error) {
	if vote.ActionDigest == "" {
		return nil, badRequest("actionDigest is required to approve; read the action and its digest "+
			"from the subresource approvals/action, or run: kubectl writ approve %s -n %s", r.name, r.namespace)
	}
	return h.cast(ctx, r, vote, true)
}

func (h *handlers) deny(ctx context.Context, r apiRequest, vote *ledgerv1.Vote) (runtime.Object, error) {
	if strings.TrimSpace(vote.Reason) == "" {
		return nil, badRequest("reason is required to deny; say why, for the requester and the record")
	}
	return h.cast(ctx, r, vote, false)
}

func (h *handlers) lift(ctx context.Context, r apiRequest, vote *ledgerv1.Vote) (runtime.Object, error) {
	if strings.TrimSpace(vote.Reason) == "" {
		return nil, badRequest("reason is required to lift a denial; say why, for the record")
	}
	ballot, err := newBallot(ctx, r, vote)
	if err != nil {
		return nil, err
	}
	lifted, err := h.services.Approvals.Lift(ctx, ballot)
	if err != nil {
		return nil, err
	}
	return afterVote(r.namespace, lifted), nil
}

func newBallot(ctx context.Context, r apiRequest, vote *ledgerv1.Vote) (approvals.Ballot, error) {
	voter, _ := request.UserFrom(ctx) // readPost has checked that there is one.
	return approvals.Ballot{
		Tenant: r.tenant, Namespace: r.namespace, Approval: r.name, Shown: vote.ActionDigest,
		Vote: model.Vote{User: r.user, Groups: voter.GetGroups(), Aliases: vote.Aliases, Reason: vote.Reason},
	}, checkAliases(vote.Aliases)
}

func checkAliases(aliases []string) error {
	const most, longest = 16, 1024
	if len(aliases) > most || slices.ContainsFunc(aliases, func(alias string) bool { return len(alias) > longest }) {
		return badRequest("aliases may hold at most %d names, of %d bytes each", most, longest)
	}
	return nil
}

func (h *handlers) cast(ctx context.Context, r apiRequest, vote *ledgerv1.Vote, approve bool) (runtime.Object, error) {
	ballot, err := newBallot(ctx, r, vote)
	if err != nil {
		return nil, err
	}
	ballot.Approve = approve
	asked, err := h.approvals.get(ctx, r.scope, r.name)
	if err != nil {
		return nil, err
	}
	if asked.Spec.Promotes != "" {
		if err := h.releases.Sign(ctx, asked.Spec.Release, ballot); err != nil {
			return nil, err
		}
		return h.approvals.get(ctx, r.scope, r.name)
	}
	cast, err := h.services.Approvals.Vote(ctx, ballot)
	if err != nil {
		return nil, err
	}
	return afterVote(r.namespace, cast), nil
}

// afterVote does not read the request again. That could fail, and report a vote that counted as one that did not.
func afterVote(namespace string, voted model.Approval) approval {
	converted := approvalAt(voted, voted.Votes[len(voted.Votes)-1].At)
	converted.Namespace = namespace
	return converted
}
