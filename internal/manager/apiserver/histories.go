package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/releases"
)

var historiesResource = ledgerv1.GroupVersion.WithResource("histories").GroupResource()

// histories serves get of a History. There is no list: Releases are listed as themselves.
type histories struct{ view }

func (histories) GetSingularName() string { return "history" }
func (histories) NamespaceScoped() bool   { return true }

func (t tenant) release(name string) releases.Key {
	return releases.Key{Tenant: t.uid, Namespace: t.namespace, Name: name}
}

// username returns whom the API server authenticated.
func username(ctx context.Context) (string, error) {
	if user, known := request.UserFrom(ctx); known {
		return user.GetName(), nil
	}
	return "", apierrors.NewUnauthorized("this needs an authenticated user")
}

func (h handlers) history(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	events, err := h.releases.History(ctx, tenant.release(name))
	if err != nil {
		return nil, err
	}
	return h.historyWith(ctx, tenant, name, events)
}

// historyWith returns where a Release stands now, with the given events.
func (h handlers) historyWith(ctx context.Context, tenant tenant, name string, events []promotion.Event) (runtime.Object, error) {
	all, err := h.releases.History(ctx, tenant.release(name))
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, apierrors.NewNotFound(historiesResource, name)
	}
	history := &ledgerv1.History{ObjectMeta: metav1.ObjectMeta{Namespace: tenant.namespace, Name: name, CreationTimestamp: metav1.NewTime(all[0].Time)}}
	history.ResourceVersion = ledger.HistoryVersion(all)
	if serving := promotion.Serving(all); serving != nil {
		history.Serving = convertPin(serving.Pin, serving.Digest)
	}
	if trial := promotion.Current(all); trial != nil {
		history.OnTrial = convertPin(trial.Pin, trial.Digest)
	}
	for _, event := range events {
		history.Events = append(history.Events, ledgerv1.HistoryEvent{
			Time: metav1.NewTime(cmp.Or(event.Time, all[len(all)-1].Time)), Kind: string(event.Kind),
			Pin: convertPin(event.Pin, event.Digest), By: event.By, Message: event.Summary(),
		})
	}
	return history, nil
}

func convertPin(pin spec.Pin, digest string) *ledgerv1.Pin {
	if pin.Pack == "" {
		return nil
	}
	converted := &ledgerv1.Pin{Pack: string(pin.Pack), Digest: digest}
	for _, ref := range pin.Capabilities {
		converted.Capabilities = append(converted.Capabilities, string(ref))
	}
	return converted
}

func (h handlers) rollback(ctx context.Context, tenant tenant, name string, body *ledgerv1.PinCommand) (runtime.Object, error) {
	if body.To {
		return h.command(ctx, tenant, name, body, h.releases.RollBackTo)
	}
	return h.command(ctx, tenant, name, body, h.releases.Withdraw)
}

func (h handlers) reinstate(ctx context.Context, tenant tenant, name string, body *ledgerv1.PinCommand) (runtime.Object, error) {
	return h.command(ctx, tenant, name, body, h.releases.Reinstate)
}

func (h handlers) override(ctx context.Context, tenant tenant, name string, body *ledgerv1.PinCommand) (runtime.Object, error) {
	return h.command(ctx, tenant, name, body, h.releases.Override)
}

func (h handlers) command(ctx context.Context, tenant tenant, name string, body *ledgerv1.PinCommand,
	do func(context.Context, releases.Command) ([]promotion.Event, error),
) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	events, err := do(ctx, releases.Command{Key: tenant.release(name), Pin: body.Pin, By: by, Reason: strings.TrimSpace(body.Reason)})
	if err != nil {
		return nil, err
	}
	return h.historyWith(ctx, tenant, name, events)
}

func (h handlers) scores(ctx context.Context, tenant tenant, name string, body *ledgerv1.Scores) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	scores := promotion.Scores{Pack: spec.Ref(body.Pack), Intent: body.Intent, Metrics: map[string]json.Number{}}
	for metric, value := range body.Metrics {
		scores.Metrics[metric] = json.Number(value)
	}
	events, err := h.releases.Score(ctx, tenant.release(name), scores, by)
	if err != nil {
		return nil, err
	}
	return h.historyWith(ctx, tenant, name, events)
}
