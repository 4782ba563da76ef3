package authorize

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
)

// Refusal turns a reason that this package gave into an error of the matching kind.
func Refusal(reason *spec.Reason) *model.Error {
	kind := model.Forbidden
	switch reason.Code {
	case model.CodeRequestInvalid:
		kind = model.Invalid
	case CodePolicyError, CodeGateUnavailable:
		kind = model.Misconfigured
	case CodeRunClosed, CodeRunExpired, CodePackMismatch, CodeApprovalClosed, CodeApprovalExpired, CodeApprovalMismatch,
		CodeDuplicateVote:
		kind = model.Conflict
	}
	return &model.Error{Kind: kind, Reason: *reason}
}
