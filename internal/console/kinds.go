package console

import (
	"cmp"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
)

// wording is how one kind of request is spoken of. Only an action is ever approved.
type wording struct {
	Kind, Question string
	// Yes and No are the buttons. SaidYes, SaidNo and Used are the states.
	Yes, No, SaidYes, SaidNo, Used string
	// Effect says what a yes does.
	Effect string
}

func wordingOf(asked ledgerv1.ApprovalSpec) wording {
	switch asked.Kind {
	case ledgerv1.KindPromotion:
		return wording{
			Kind: "Promotion", Question: "Sign off this promotion?",
			Yes: "Sign off", No: "Reject", SaidYes: "Signed off", SaidNo: "Rejected", Used: "Signed off",
			Effect: "A sign-off accepts the changes shown here, for this exact version.",
		}
	case ledgerv1.KindEscalation:
		return wording{
			Kind: "Escalation", Question: "Lift this escalation?",
			Yes: "Lift", No: "Uphold", SaidYes: "Lifted", SaidNo: "Upheld", Used: "Lifted and used",
			Effect: "Lifting clears this one escalation, for this exact call. Every other rule and gate still applies.",
		}
	case ledgerv1.KindOutput:
		return wording{
			Kind: "Held result", Question: "Release this result?",
			Yes: "Release", No: "Withhold", SaidYes: "Released", SaidNo: "Withheld", Used: "Delivered",
			Effect: "The call has already been made. Releasing shows exactly this result to whoever asked for it, and permits nothing else.",
		}
	case ledgerv1.KindMemory:
		return wording{
			Kind: "Memory", Question: "Let the agent remember this?",
			Yes: "Keep", No: "Reject", SaidYes: "Kept", SaidNo: "Rejected", Used: "Kept",
			Effect: "If it is kept, later runs can recall it.",
		}
	}
	effect := "An approval covers this exact action, once. It goes out when the agent tries again."
	if asked.OnApproval == spec.OnApprovalExecute {
		effect = "An approval covers this exact action, once. It goes out without waiting for the agent, if its evidence has not changed."
	}
	return wording{
		Kind: "Action", Question: "Approve this action?",
		Yes: "Approve", No: "Deny", SaidYes: "Approved", SaidNo: "Denied", Used: "Approved and sent", Effect: effect,
	}
}

func (w wording) state(state string) badge {
	return cmp.Or(map[string]badge{
		ledgerv1.ApprovalPending:  {"Waiting", "warn"},
		ledgerv1.ApprovalApproved: {w.SaidYes, "good"},
		ledgerv1.ApprovalRedeemed: {w.Used, "good"},
		ledgerv1.ApprovalDenied:   {w.SaidNo, "bad"},
		ledgerv1.ApprovalLifted:   {"Denial lifted", "plain"},
	}[state], badgeOf(state))
}
