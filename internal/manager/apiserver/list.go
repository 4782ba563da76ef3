package apiserver

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/ledger"
)

// maxListItems bounds one response, which is built in the manager's memory.
const maxListItems = 5000

// List returns objects by namespace, and within each, oldest first unless the selector says otherwise.
func (s *store[Row, T]) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	limit := maxListItems
	if options.Limit > 0 {
		limit = int(min(options.Limit, maxListItems))
	}
	selector, err := newSelector(options)
	if err != nil {
		return nil, err
	}
	items, next, err := s.collect(ctx, selector, options.Continue, limit)
	if err != nil {
		return nil, asStatus(err, s.groupResource(), "")
	}
	// A client that set no limit would take a page for the whole list.
	if options.Limit <= 0 && next != "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a list with no limit must hold fewer than %d %s; "+
			"read it in pages with limit and continue (kubectl's --chunk-size), or narrow it by label", maxListItems, s.resource))
	}
	list := s.emptyList.DeepCopyObject().(client.ObjectList)
	list.SetContinue(next)
	return list, meta.SetList(list, items)
}

// collect returns up to limit objects that come after a continue token, and the next token.
func (s *store[Row, T]) collect(ctx context.Context, selector selector, token string, limit int) ([]runtime.Object, string, error) {
	from, err := parsePosition(token)
	if err != nil {
		return nil, "", err
	}
	tenants, err := s.tenants.listed(ctx)
	if err != nil {
		return nil, "", err
	}
	var items []runtime.Object
	for _, tenant := range tenants {
		if tenant.namespace < from.namespace {
			continue
		}
		query := selector.query(s.lapsed)
		if tenant.namespace == from.namespace {
			query.After = from.after
		}
		for more := true; more; more = query.After != "" {
			if len(items) == limit {
				return items, position{tenant.namespace, query.After}.token(), nil
			}
			query.Limit = limit - len(items)
			var page []T
			if page, query.After, err = s.read(ctx, tenant, query); err != nil {
				return nil, "", err
			}
			items = appendMatching(items, page, selector)
		}
	}
	return items, "", nil
}

// position is where a list goes on: a namespace, and the ledger's cursor within it.
type position struct{ namespace, after string }

func (p position) token() string {
	return base64.RawURLEncoding.EncodeToString([]byte(p.namespace + "/" + p.after))
}

func parsePosition(token string) (position, error) {
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	namespace, after, found := strings.Cut(string(decoded), "/")
	if token != "" && (err != nil || !found) {
		return position{}, ledger.ErrBadCursor
	}
	return position{namespace, after}, nil
}

// selector is a list's label and field selectors.
type selector struct {
	labels labels.Selector
	// fields are those of the metadata, and search holds the rest, which only Decisions have.
	fields fields.Selector
	search ledger.Query
}

func newSelector(options *internalversion.ListOptions) (s selector, err error) {
	s = selector{labels: labels.Everything(), fields: fields.Everything()}
	if options.LabelSelector != nil {
		s.labels = options.LabelSelector
	}
	if options.FieldSelector == nil {
		return s, nil
	}
	if s.search, err = searchFor(options.FieldSelector); err != nil {
		return s, err
	}
	s.fields, err = options.FieldSelector.Transform(func(field, value string) (string, string, error) {
		if isMetadata(field) {
			return field, value, nil
		}
		return "", "", nil // This drops it.
	})
	return s, err
}

// query has the database do what it can of the selecting. It may find too much, never too little.
func (s selector) query(lapsed string) ledger.Query {
	query := s.search
	query.Name, _ = s.fields.RequiresExactMatch("metadata.name")
	query.Release, _ = s.labels.RequiresExactMatch(ledgerv1.LabelRelease)
	query.Run, _ = s.labels.RequiresExactMatch(ledgerv1.LabelRun)
	if state, _ := s.labels.RequiresExactMatch(ledgerv1.LabelState); state != lapsed {
		query.State = state
	}
	return query
}

func appendMatching[T client.Object](items []runtime.Object, page []T, s selector) []runtime.Object {
	for _, object := range page {
		if s.labels.Matches(labels.Set(object.GetLabels())) &&
			s.fields.Matches(fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}) {
			items = append(items, object)
		}
	}
	return items
}
