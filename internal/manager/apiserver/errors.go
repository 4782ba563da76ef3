package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// codeChanged is the cause of a command whose ifResourceVersion is out of date.
const codeChanged = "changed"

// asStatus gives Writ's own errors the form that Kubernetes clients understand.
// The library logs any other, and answers 500.
func asStatus(err error, resource schema.GroupResource, name string) error {
	if refused, ok := errors.AsType[*uplink.Error](err); ok {
		return refusalStatus(refused, resource, name)
	}
	if changed, ok := errors.AsType[*ledger.ChangedError](err); ok {
		reason := spec.Reason{Code: codeChanged, Message: changed.Error(), Fix: "Nothing was done. Look at it as it is now, and decide again."}
		return refusalStatus(&uplink.Error{Status: http.StatusConflict, Reason: reason}, resource, name)
	}
	if tampered, ok := errors.AsType[*record.TamperError](err); ok {
		return fmt.Errorf("the ledger is not as it was signed: %w; tell whoever runs Writ", tampered)
	}
	if errors.Is(err, ledger.ErrGraphBehind) {
		return apierrors.NewTooManyRequests(err.Error(), 1)
	}
	if errors.Is(err, ledger.ErrBadCursor) {
		return apierrors.NewBadRequest(err.Error())
	}
	return err
}

// refusalStatus keeps a refusal's words, and gives its code as the cause for programs to read.
func refusalStatus(refused *uplink.Error, resource schema.GroupResource, name string) error {
	if refused.Status == http.StatusNotFound {
		return apierrors.NewNotFound(resource, name)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure,
		Code:   int32(refused.Status),
		Reason: map[int]metav1.StatusReason{
			http.StatusBadRequest: metav1.StatusReasonBadRequest,
			http.StatusForbidden:  metav1.StatusReasonForbidden,
			http.StatusConflict:   metav1.StatusReasonConflict,
			http.StatusGone:       metav1.StatusReasonGone,
		}[refused.Status],
		Message: strings.TrimSpace(refused.Message+" "+refused.Fix) + " (" + refused.Code + ")",
		Details: &metav1.StatusDetails{
			Group: resource.Group, Kind: resource.Resource, Name: name,
			Causes: []metav1.StatusCause{{Type: metav1.CauseType(refused.Code), Message: refused.Message}},
		},
	}}
}
