package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/tenants"
	"github.com/writ-dev/writ/internal/store"
)

// statuses maps each kind of error to its HTTP status, and to its Kubernetes reason if it has one.
var statuses = map[model.ErrorKind]metav1.Status{
	model.Invalid:         {Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest},
	model.Unauthenticated: {Code: http.StatusUnauthorized},
	model.Forbidden:       {Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden},
	model.Conflict:        {Code: http.StatusConflict, Reason: metav1.StatusReasonConflict},
	model.Gone:            {Code: http.StatusGone, Reason: metav1.StatusReasonGone},
	model.TooLarge:        {Code: http.StatusRequestEntityTooLarge},
	model.Misconfigured:   {Code: http.StatusFailedDependency},
	model.Overloaded:      {Code: http.StatusTooManyRequests},
	model.Unavailable:     {Code: http.StatusServiceUnavailable},
}

// asStatus gives the services' errors the form that Kubernetes clients understand.
// k8s.io/apiserver logs any other error, and answers 500.
func asStatus(err error, plural, name string) error {
	if refused := model.AsError(err); refused != nil {
		return refusalStatus(refused, plural, name)
	}
	if tampered, ok := errors.AsType[*record.TamperError](err); ok {
		return fmt.Errorf("the ledger is not as it was signed: %w; tell whoever runs Writ", tampered)
	}
	switch {
	case errors.Is(err, inflight.ErrOverloaded):
		return apierrors.NewTooManyRequests("the namespace has too many large requests or results in flight; try again shortly", 5)
	case errors.Is(err, contextgraph.ErrBehind):
		return apierrors.NewTooManyRequests(err.Error(), 1)
	case errors.Is(err, store.ErrBadCursor), errors.Is(err, export.ErrBadToken), errors.Is(err, tenants.ErrAdoption):
		return apierrors.NewBadRequest(err.Error())
	}
	return err
}

// refusalStatus keeps a refusal's message. If it has a reason code, programs can read that as the cause.
func refusalStatus(refused *model.Error, plural, name string) error {
	if refused.Kind == model.NotFound {
		return notFound(plural, name)
	}
	status := statuses[refused.Kind]
	status.Status, status.Message = metav1.StatusFailure, strings.TrimSpace(refused.Message+" "+refused.Fix)
	if refused.Code != "" {
		status.Message += " (" + refused.Code + ")"
		status.Details = &metav1.StatusDetails{
			Group: ledgerv1.GroupVersion.Group, Kind: plural, Name: name,
			Causes: []metav1.StatusCause{{Type: metav1.CauseType(refused.Code), Message: refused.Message}},
		}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func notFound(plural, name string) error {
	return apierrors.NewNotFound(ledgerv1.GroupVersion.WithResource(plural).GroupResource(), name)
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}
