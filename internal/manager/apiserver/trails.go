package apiserver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/store"
)

type trail = *ledgerv1.Trail

var trailKind = kind[struct{}, trail]{
	plural: "trails", empty: &ledgerv1.Trail{}, emptyList: &ledgerv1.TrailList{},
	columns: []column[trail]{
		{"Deleted Namespace", "The name of the namespace, if it was deleted.", always, func(t trail) string { return t.DeletedNamespace }},
	},
}

// trailResource serves get and list of trails, which are not rows of a table.
type trailResource struct{ *resource[struct{}, trail] }

func (h *handlers) trails() trailResource { return trailResource{newResource(h, trailKind, nil)} }

func (t trailResource) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return view{t.endpoint, t.handlers.trail}.Get(ctx, name, options)
}

// List shows deleted namespaces only in a list of all namespaces, which no role in a namespace can grant.
func (t trailResource) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	selector, err := newSelector(options)
	if err != nil {
		return nil, err
	}
	all, err := t.handlers.recordedTrails(ctx)
	if err != nil {
		return nil, asStatus(err, t.plural, "")
	}
	list, only := &ledgerv1.TrailList{Items: []ledgerv1.Trail{}}, request.NamespaceValue(ctx)
	for _, one := range all {
		inScope := only == "" || (one.Namespace == only && one.DeletedNamespace == "")
		if inScope && selector.matches(&one) {
			list.Items = append(list.Items, one)
		}
	}
	return list, nil
}

// recordedTrails returns a Trail for each tenant that has records, under the name by which a request reaches it.
func (h *handlers) recordedTrails(ctx context.Context) (trails []ledgerv1.Trail, _ error) {
	recorded, err := store.Get(ctx, h.services.DB, func(tx *store.Tx) ([]store.RecordedNamespace, error) {
		return tx.Namespaces().Recorded()
	})
	if err != nil {
		return nil, err
	}
	var live corev1.NamespaceList
	if err := h.cluster.List(ctx, &live); err != nil {
		return nil, err
	}
	common, err := h.unnamedTrail(ctx)
	if err != nil {
		return nil, err
	}
	liveUIDs := map[string]string{}
	for _, namespace := range live.Items {
		liveUIDs[namespace.Name] = string(namespace.UID)
	}
	// Several namespaces have one tenant after an adoption, and then they have one name too.
	first, isLive, tenantsNamed := map[string]store.RecordedNamespace{}, map[string]bool{}, map[string]int{}
	for _, namespace := range recorded {
		if _, seen := first[namespace.Tenant]; !seen {
			first[namespace.Tenant] = namespace
			tenantsNamed[namespace.Name]++
		}
		if liveUIDs[namespace.Name] == namespace.UID {
			isLive[namespace.Tenant] = true
		}
	}
	for tenant, namespace := range first {
		one, name := *common, namespace.Name
		if !isLive[tenant] {
			one.DeletedNamespace = name
			if liveUIDs[name] != "" || tenantsNamed[name] > 1 {
				name = tenant
			}
		}
		one.ObjectMeta = metav1.ObjectMeta{Namespace: name, Name: name, CreationTimestamp: metav1.NewTime(namespace.FirstSeen)}
		trails = append(trails, one)
	}
	slices.SortFunc(trails, func(a, b ledgerv1.Trail) int { return strings.Compare(a.Name, b.Name) })
	return trails, nil
}

// unnamedTrail returns what all Trails have in common.
func (h *handlers) unnamedTrail(ctx context.Context) (trail, error) {
	keys, err := h.services.Keys.PublicKeys(ctx)
	return &ledgerv1.Trail{Ledger: h.services.DB.ID(), PublicKeys: string(audit.EncodeKeys(keys))}, err
}

// trail returns a namespace's only Trail, which has the namespace's name.
func (h *handlers) trail(ctx context.Context, r apiRequest) (runtime.Object, error) {
	if r.name != r.namespace {
		return nil, notFound("trails", r.name)
	}
	found, err := h.unnamedTrail(ctx)
	found.ObjectMeta = r.meta(r.name)
	return found, err
}

func (h *handlers) trailPage(detail export.Detail) postFunc[ledgerv1.TrailRequest] {
	return func(ctx context.Context, r apiRequest, body *ledgerv1.TrailRequest) (runtime.Object, error) {
		filter := audit.Filter{Since: body.Since.UTC(), Until: body.Until.UTC(), Run: body.Run, Trace: body.Trace}
		switch {
		case r.name != r.namespace:
			return nil, notFound("trails", r.name)
		case body.Continue != nil && filter != audit.Filter{}:
			return nil, badRequest("continue goes with no filter, since it holds that of the first request")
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
		reply := &ledgerv1.TrailPage{
			ObjectMeta: r.meta(r.name), Data: page.Lines, Continue: page.Continue, Recovered: metav1.NewTime(page.Recovered),
			Runs: page.Counts.Runs, Entries: page.Counts.Entries, Records: page.Counts.Records, Erased: page.Counts.Erased,
		}
		if err == nil && body.Gzip && len(page.Lines) > 0 {
			reply.Data = nil
			reply.GzipData, err = compress(page.Lines)
		}
		return reply, err
	}
}

// compress takes a fraction of the time of compressing the reply, in which the lines are base64.
func compress(lines []byte) ([]byte, error) {
	var member bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&member, gzip.BestSpeed) // It fails only for an invalid level.
	_, err := writer.Write(lines)
	err = errors.Join(err, writer.Close())
	return member.Bytes(), err
}
