package apiserver

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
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

func (h handlers) cast(ctx context.Context, tenant tenant, name string, vote *ledgerv1.Vote, approve bool) (runtime.Object, error) {
	voter, known := request.UserFrom(ctx)
	if !known {
		return nil, apierrors.NewUnauthorized("a vote needs an authenticated user")
	}
	asked, err := h.approvals.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	ballot := runs.Ballot{
		Tenant: tenant.uid, Namespace: tenant.namespace, Approval: name, User: voter.GetName(), Groups: voter.GetGroups(),
		Approve: approve, Reason: vote.Reason, Shown: vote.ActionDigest,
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
	// Reading it again could fail, and report a vote that counted as one that did not.
	approval := approvalAt(cast, cast.Votes[len(cast.Votes)-1].At)
	approval.Namespace = tenant.namespace
	return approval, nil
}
