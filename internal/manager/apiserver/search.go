package apiserver

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/store"
)

// maxSearchTerms limits the size of the SQL query that a field selector becomes.
const maxSearchTerms = 16

func isMetadata(field string) bool { return field == "metadata.name" || field == "metadata.namespace" }

// decisionField tells k8s.io/apiserver which fields Decisions can be selected by.
func decisionField(field, value string) (string, string, error) {
	known := []string{ledgerv1.FieldOrder, ledgerv1.FieldSince, ledgerv1.FieldUntil}
	for _, searchable := range graph.Fields() {
		known = append(known, string(searchable))
	}
	if !isMetadata(field) && !slices.Contains(known, field) {
		return "", "", fmt.Errorf("decisions cannot be selected by %q; use metadata.name, %s", field, strings.Join(known, ", "))
	}
	return field, value, nil
}

// orderField is decisionField for the kinds that the context graph does not index.
func orderField(field, value string) (string, string, error) {
	if field == ledgerv1.FieldOrder {
		return field, value, nil
	}
	return runtime.DefaultMetaV1FieldSelectorConversion(field, value)
}

// searchFor returns the part of a field selector that the context graph answers.
func searchFor(selector fields.Selector) (search store.Query, err error) {
	for _, wanted := range selector.Requirements() {
		switch {
		case isMetadata(wanted.Field):
		case wanted.Operator == selection.NotEquals || wanted.Value == "":
			return search, badRequest("write the field selector as %s=VALUE; it cannot be empty or negated", wanted.Field)
		case wanted.Field == ledgerv1.FieldOrder && wanted.Value == ledgerv1.OrderNewest:
			search.NewestFirst = true
		case wanted.Field == ledgerv1.FieldOrder:
			err = badRequest("write order=newest, or leave it out to have the oldest first")
		case wanted.Field == ledgerv1.FieldSince && search.From.IsZero():
			search.From, err = parseTime(wanted.Field, wanted.Value)
		case wanted.Field == ledgerv1.FieldUntil && search.Until.IsZero():
			search.Until, err = parseTime(wanted.Field, wanted.Value)
		case wanted.Field == ledgerv1.FieldSince, wanted.Field == ledgerv1.FieldUntil:
			err = badRequest("give %s once", wanted.Field)
		case wanted.Field == string(graph.BySubject) && !strings.Contains(wanted.Value, ":"):
			err = badRequest("the subject %q has no type; write it as type:id, such as order:881", wanted.Value)
		case len(search.Terms) == maxSearchTerms:
			err = badRequest("select by at most %d fields", maxSearchTerms)
		default:
			search.Terms = append(search.Terms, graph.Term{Field: graph.Field(wanted.Field), Value: wanted.Value})
		}
		if err != nil {
			return search, err
		}
	}
	return search, checkSpan(search.From, search.Until)
}

// parseTime returns the zero time for no text.
func parseTime(field, text string) (time.Time, error) {
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	parsed, err := time.Parse(layout, text)
	if err != nil && text != "" {
		return parsed, badRequest("%s is %q; write a date or a time, such as 2026-02-01 or 2026-02-01T09:30:00Z", field, text)
	}
	return parsed, nil
}

func checkSpan(since, until time.Time) error {
	if !until.IsZero() && !since.Before(until) {
		return badRequest("until must come after since; it is the first moment that is left out")
	}
	return nil
}
