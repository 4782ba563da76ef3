package apiserver

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

type mandate = *ledgerv1.Mandate

var mandateKind = kind[ledger.Mandate, mandate]{
	resource: "mandates", empty: &ledgerv1.Mandate{}, emptyList: &ledgerv1.MandateList{},
	query: (*ledger.Ledger).Mandates, convert: convertMandate,
	version: func(m ledger.Mandate, _ time.Time) string { return ledger.StopsVersion(m.Stops...) },
	columns: []column[mandate]{
		{"State", "Whether the next wake can act.", always, func(m mandate) string { return m.Status.State }},
		{"CronJob", "What wakes the agent.", always, func(m mandate) string { return m.Spec.CronJob }},
		{"Owner", "Whom a wake acts as.", always, func(m mandate) string { return m.Status.Owner }},
		{"Wakes", "How many there have been.", always, func(m mandate) string { return strconv.FormatInt(m.Status.Wakes, 10) }},
		{"Expires", "When it lapses.", always, func(m mandate) string { return expiry(m.Status.ExpiresAt, m.Status.State != model.MandateRevoked) }},
		{"Capabilities", "What a wake may call.", wide, func(m mandate) string { return strings.Join(m.Spec.Capabilities, ",") }},
		{"Release", "The Release that the pods join.", wide, func(m mandate) string { return m.Spec.Release }},
	},
}

func convertMandate(m ledger.Mandate, now time.Time) (mandate, error) {
	state := m.State(m.Stops, now)
	return &ledgerv1.Mandate{
		ObjectMeta: objectMeta(m.ID, m.GrantedAt, m.Release, "", state),
		Spec: ledgerv1.MandateSpec{
			Release: m.Release, CronJob: m.CronJob, Capabilities: m.Capabilities, Subjects: m.Subjects,
			CallsPerWake: m.CallsPerWake, MaxWakes: m.MaxWakes, Lifetime: m.ExpiresAt.Sub(m.GrantedAt).String(), Reason: m.Reason,
		},
		Status: ledgerv1.MandateStatus{State: state, Owner: m.Owner, Wakes: m.Wakes, ExpiresAt: metav1.NewTime(m.ExpiresAt)},
	}, nil
}

// mandateStore adds create to get and list.
type mandateStore struct {
	*store[ledger.Mandate, mandate]
	runs *runs.Service
}

func mandateRoutes(options Options) map[string]rest.Storage {
	mandates := mandateStore{newStore(mandateKind, options), options.Runs}
	all := map[string]rest.Storage{"mandates": mandates}
	for _, how := range []string{runs.PauseMandate, runs.ResumeMandate, runs.RevokeMandate} {
		all["mandates/"+how] = verb[*ledgerv1.MandateCommand]{
			mandates.subresource(&ledgerv1.MandateCommand{}),
			func(ctx context.Context, tenant tenant, name string, body *ledgerv1.MandateCommand) (runtime.Object, error) {
				return mandates.steer(ctx, tenant, name, how, body.Reason)
			},
		}
	}
	return all
}

func (s mandateStore) Create(ctx context.Context, posted runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return verb[mandate]{s.subresource(s.empty), s.grant}.Create(ctx, "", posted, validate, options)
}

func (s mandateStore) grant(ctx context.Context, tenant tenant, _ string, body mandate) (runtime.Object, error) {
	owner, err := username(ctx)
	if err != nil {
		return nil, err
	}
	asked := body.Spec
	lifetime, err := time.ParseDuration(asked.Lifetime)
	if err != nil || asked.CronJob == "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("spec.cronJob is required, and spec.lifetime (%.32q) must be a duration such as 720h", asked.Lifetime))
	}
	var cronJob batchv1.CronJob
	if err := s.tenants.namespaces.Get(ctx, client.ObjectKey{Namespace: tenant.namespace, Name: asked.CronJob}, &cronJob); apierrors.IsNotFound(err) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("there is no CronJob %.64q in %s; apply it first, since a mandate is for that very object", asked.CronJob, tenant.namespace))
	} else if err != nil {
		return nil, err
	}
	granted, err := s.runs.Grant(ctx, tenant.uid, tenant.namespace, model.Mandate{
		Release: asked.Release, Owner: owner, CronJob: cronJob.Name, CronJobUID: string(cronJob.UID), Capabilities: asked.Capabilities,
		Subjects: asked.Subjects, CallsPerWake: asked.CallsPerWake, MaxWakes: asked.MaxWakes, Reason: asked.Reason,
	}, lifetime)
	if err != nil {
		return nil, err
	}
	return s.get(ctx, tenant, granted.ID)
}

func (s mandateStore) steer(ctx context.Context, tenant tenant, name, how, reason string) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.ledger.Mandates(ctx, ledger.Query{Tenant: tenant.uid, Name: name})
	if err == nil && len(found.Items) > 0 {
		err = s.runs.Steer(ctx, found.Items[0], how, by, reason)
	}
	if err != nil {
		return nil, err
	}
	return s.get(ctx, tenant, name)
}
