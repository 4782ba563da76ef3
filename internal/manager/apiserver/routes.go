package apiserver

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/manager/audit"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
)

// routes lists every resource and subresource. The library offers the verbs
// whose methods each has, so none can be watched, changed or deleted.
func routes(options Options) map[string]rest.Storage {
	approvals, decisions, operations := newStore(approvalKind, options), newStore(decisionKind, options), newStore(operationKind, options)
	stops := newStore(stopKind, options)
	h := handlers{runs: options.Runs, releases: options.Releases, approvals: approvals, decisions: decisions, operations: operations, stops: stops}
	g := graphHandlers{options}
	ofHistory := func(empty runtime.Object) subresource {
		return subresource{historiesResource, empty, newTenants(options)}
	}
	trail := newTrails(options)
	all := map[string]rest.Storage{
		"runs": newStore(runKind, options),

		"operations":         operations,
		"operations/resolve": verb[*ledgerv1.Resolution]{operations.subresource(&ledgerv1.Resolution{}), h.resolve},

		"approvals":         approvals,
		"approvals/action":  view{approvals.subresource(&ledgerv1.ApprovalAction{}), h.action},
		"approvals/approve": verb[*ledgerv1.Vote]{approvals.subresource(&ledgerv1.Vote{}), h.approve},
		"approvals/deny":    verb[*ledgerv1.Vote]{approvals.subresource(&ledgerv1.Vote{}), h.deny},
		"approvals/lift":    verb[*ledgerv1.Vote]{approvals.subresource(&ledgerv1.Vote{}), h.lift},

		"decisions":         decisions,
		"decisions/explain": view{decisions.subresource(&ledgerv1.Explanation{}), h.explain},
		"decisions/replay":  view{decisions.subresource(&ledgerv1.Replay{}), h.replay},

		"decisions/lineage":    view{decisions.subresource(&ledgerv1.Lineage{}), g.lineage},
		"decisions/precedents": view{decisions.subresource(&ledgerv1.Precedents{}), g.precedents},
		"decisions/notes":      view{decisions.subresource(&ledgerv1.Notes{}), g.notes},
		"decisions/link":       verb[*ledgerv1.Link]{decisions.subresource(&ledgerv1.Link{}), g.link},
		"auditreports":         newAuditReports(options),
		"graphrebuilds":        graphRebuilds{options.Ledger},

		"histories":           histories{view{ofHistory(&ledgerv1.History{}), h.history}},
		"histories/rollback":  verb[*ledgerv1.PinCommand]{ofHistory(&ledgerv1.PinCommand{}), h.rollback},
		"histories/reinstate": verb[*ledgerv1.PinCommand]{ofHistory(&ledgerv1.PinCommand{}), h.reinstate},
		"histories/override":  verb[*ledgerv1.PinCommand]{ofHistory(&ledgerv1.PinCommand{}), h.override},
		"histories/scores":    verb[*ledgerv1.Scores]{ofHistory(&ledgerv1.Scores{}), h.scores},
		"histories/diff":      verb[*ledgerv1.DiffRequest]{ofHistory(&ledgerv1.DiffRequest{}), h.diff},

		"stops":        stopStore{stops, options.Runs, options.Guard, options.Namespaces},
		"stops/resume": verb[*ledgerv1.Resumption]{stops.subresource(&ledgerv1.Resumption{}), h.resume},

		"erasures":   erasures{options.Runs, newTenants(options)},
		"recoveries": recoveries{options.Guard, options.Runs, newTenants(options)},

		"trails":          trail.resource(),
		"trails/verify":   trail.pages(audit.Nothing),
		"trails/export":   trail.pages(audit.Records),
		"trails/payloads": trail.pages(audit.Payloads),
	}
	maps.Copy(all, mandateRoutes(options))
	maps.Copy(all, memoryRoutes(options))
	maps.Copy(all, proposalRoutes(options))
	for _, name := range payloadViews {
		all[name] = all[name].(view).heldBy(options.Guard)
	}
	return all
}

// payloadViews show what an erasure removes.
var payloadViews = []string{"approvals/action", "decisions/explain", "decisions/replay", "decisions/notes", "memories/value", "proposals/case"}

// subresource is what a view and a verb have in common.
type subresource struct {
	parent  schema.GroupResource
	empty   runtime.Object
	tenants tenants
}

func (s *store[Row, T]) subresource(empty runtime.Object) subresource {
	return subresource{parent: s.groupResource(), empty: empty, tenants: s.tenants}
}

func (s subresource) New() runtime.Object { return s.empty.DeepCopyObject() }
func (subresource) Destroy()              {}

// view is a subresource that is only read.
type view struct {
	subresource
	get func(ctx context.Context, tenant tenant, name string) (runtime.Object, error)
}

func (v view) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	tenant, err := v.tenants.of(ctx)
	if err != nil {
		return nil, err
	}
	object, err := v.withMemory(ctx, tenant, func(ctx context.Context) (runtime.Object, error) { return v.get(ctx, tenant, name) })
	return object, asStatus(err, v.parent, name)
}

// heldBy keeps a restored backup from showing erased data before a recovery has erased it again.
func (v view) heldBy(guard *checkpoint.Guard) view {
	return view{v.subresource, func(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
		if err := guard.HoldPayloads(ctx, tenant.uid); err != nil {
			return nil, err
		}
		return v.get(ctx, tenant, name)
	}}
}

// verb is a subresource that is only created: posting a body does something.
type verb[Body runtime.Object] struct {
	subresource
	do func(ctx context.Context, tenant tenant, name string, body Body) (runtime.Object, error)
}

func (v verb[Body]) Create(ctx context.Context, name string, posted runtime.Object,
	_ rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	body, ok := posted.(Body)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body must be a %T, and is a %T", body, posted))
	}
	if len(options.DryRun) > 0 {
		return nil, apierrors.NewBadRequest("this subresource has no dry run; nothing was recorded")
	}
	tenant, err := v.tenants.of(ctx)
	if err != nil {
		return nil, err
	}
	if ctx, err = withCommand(ctx, body); err != nil {
		return nil, err
	}
	object, err := v.withMemory(ctx, tenant, func(ctx context.Context) (runtime.Object, error) { return v.do(ctx, tenant, name, body) })
	return object, asStatus(err, v.parent, name)
}
