package runs

import (
	"fmt"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/uplink"
)

// The codes of requests that are turned away before any call is judged.
const (
	CodeGatewayRefused        = "gateway_refused"
	CodeGatewayTooOld         = "gateway_too_old"
	CodeNotServing            = "release_not_serving"
	CodeTokenInvalid          = "token_invalid"
	CodeNotFound              = "not_found"
	CodeLimitExceeded         = "limit_exceeded"
	CodeOverloaded            = "overloaded"
	CodeCredentialUnavailable = "credential_unavailable"
	CodePayloadErased         = "payload_erased"
)

func failure(status int, code, fix, format string, args ...any) *uplink.Error {
	return &uplink.Error{Status: status, Reason: spec.Reason{Code: code, Message: fmt.Sprintf(format, args...), Fix: fix}}
}

func invalid(format string, args ...any) *uplink.Error {
	return failure(http.StatusBadRequest, model.CodeRequestInvalid, "Correct the request.", format, args...)
}

func notFound(kind, name string) *uplink.Error {
	return failure(http.StatusNotFound, CodeNotFound, "", "There is no %s %.64q.", kind, name)
}

// Refusal gives a reason from package authorize the status that suits it.
func Refusal(reason *spec.Reason) *uplink.Error {
	status := http.StatusForbidden
	switch reason.Code {
	case model.CodeRequestInvalid:
		status = http.StatusBadRequest
	case authorize.CodePolicyError, authorize.CodeGateUnavailable:
		status = http.StatusFailedDependency
	case authorize.CodeRunClosed, authorize.CodeRunExpired, authorize.CodePackMismatch, authorize.CodeApprovalClosed,
		authorize.CodeApprovalExpired, authorize.CodeApprovalMismatch, authorize.CodeDuplicateVote:
		status = http.StatusConflict
	}
	return &uplink.Error{Status: status, Reason: *reason}
}
