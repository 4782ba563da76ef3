package verify_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestVerifyFindsAControlThatWasLiftedInTheDatabase(t *testing.T) {
	t.Parallel()
	for statement, want := range map[string]string{
		`DELETE FROM operations WHERE outcome = 'confirmed'`:                     "operations lacks",
		`UPDATE operations SET found_by = 'other'`:                               "operations lacks",
		`UPDATE writes SET data = replace(data, '"confirmed"', '"not_applied"')`: "signed outcome",
		`DELETE FROM holds`:     "holds lacks",
		`DELETE FROM usage`:     "usage lacks",
		`DELETE FROM approvals`: "approvals lacks",
		`UPDATE approvals SET data = replace(data, '"denied"', '"approved"')`: "signed denial",
		`DELETE FROM mandates`: "signed grant",
		`UPDATE mandates SET data = replace(data, '"money.note"', '"money.refund"')`: "signed grant",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			desk := servicestest.New(t, slices.Concat(servicestest.WithMandates[:2], servicestest.WithLimit("per: user, amount: {INR: 9000}"))...)
			desk.Pay("u1", "o1", 10, "a", spec.Allow)
			must(desk.Vote(desk.Pay("u1", "o2", 4200, "b", spec.Pending).Approvals[0], "finance-lead", false))
			must(desk.Grant(servicestest.Nightly))
			agent := desk.Open("u1")
			agent.Look("o3")
			must(desk.Calls.Authorize(t.Context(), desk.Gateway, agent.Request("money.refund", servicestest.RefundArgs("o3", 10, "in-flight"))))
			must(desk.Verifier.All(t.Context()))

			storetest.Alter(t, desk.Options.Options, statement)
			_, err := desk.Verifier.All(t.Context())
			if _, tampered := errors.AsType[*record.TamperError](err); !tampered || !strings.Contains(err.Error(), want) {
				t.Errorf("after %s, verify gave %v", statement, err)
			}
		})
	}
}
