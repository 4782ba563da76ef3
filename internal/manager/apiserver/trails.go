package apiserver

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/export"
)

// trail returns a namespace's only Trail, which has the namespace's name.
func (h *handlers) trail(ctx context.Context, r apiRequest) (runtime.Object, error) {
	if r.name != r.namespace {
		return nil, notFound("trails", r.name)
	}
	keys, err := h.services.Keys.PublicKeys(ctx)
	return &ledgerv1.Trail{ObjectMeta: r.meta(r.name), Ledger: h.services.DB.ID(), PublicKeys: string(audit.EncodeKeys(keys))}, err
}

func (h *handlers) trailPage(detail export.Detail) postFunc[ledgerv1.TrailRequest] {
	return func(ctx context.Context, r apiRequest, body *ledgerv1.TrailRequest) (runtime.Object, error) {
		filter := audit.Filter{Since: body.Since.UTC(), Until: body.Until.UTC(), Run: body.Run, Trace: body.Trace}
		switch {
		case r.name != r.namespace:
			return nil, notFound("trails", r.name)
		case body.Continue != nil && filter != audit.Filter{}:
			return nil, badRequest("continue goes with no other field, since it holds those of the first request")
		case body.Continue == nil:
			if err := h.warnOfPredecessors(ctx, r.scope); err != nil {
				return nil, err
			}
		}
		page, err := h.export.Page(ctx, export.Request{
			Tenant: r.tenant, Namespace: r.namespace, Detail: detail, Filter: filter, Continue: body.Continue,
		})
		if tampered, ok := errors.AsType[*record.TamperError](err); ok {
			return &ledgerv1.TrailPage{ObjectMeta: r.meta(r.name), Problem: tampered.Error()}, nil
		}
		return &ledgerv1.TrailPage{
			ObjectMeta: r.meta(r.name), Data: page.Lines, Continue: page.Continue, Recovered: metav1.NewTime(page.Recovered),
			Runs: page.Counts.Runs, Entries: page.Counts.Entries, Records: page.Counts.Records, Erased: page.Counts.Erased,
		}, err
	}
}
