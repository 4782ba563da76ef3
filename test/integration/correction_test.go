package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

// packFile writes another version of the example's pack, with some more cases and after some edits.
func (f fixture) packFile(version, cases string, edits ...string) string {
	f.t.Helper()
	original, err := os.ReadFile(filepath.Join(cluster.Root, "examples", "refund-document", "pack.yaml"))
	must(f.t, err)
	text, err := harness.Replace(string(original),
		append(edits, "name: refunds-1.0.0", "name: refunds-"+version, "pack_version: 1.0.0", "pack_version: "+version)...)
	must(f.t, err)
	for line := range strings.Lines(cases) {
		text += "    " + line
	}
	path := filepath.Join(f.t.TempDir(), "pack.yaml")
	must(f.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (f fixture) proposeFile(path string) spec.Pin {
	f.t.Helper()
	text, err := os.ReadFile(path)
	must(f.t, err)
	objects, err := cluster.Read(text)
	must(f.t, err)
	objects[0].SetNamespace(f.Namespace)
	pin := f.publish(objects[0].(*writv1.ContextPack))
	f.writ("propose", "refunds", string(pin.Pack))
	return pin
}

func TestAWronglyAllowedRefundIsCorrectedAndFixed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Release.Spec.Gates.Approval = "release-signoff"
	f.Objects = append(f.Objects, f.signOffGate("release-signoff", harness.FinanceLeads))
	f.start()
	wait := []string{"status", "refunds", "--wait", "--timeout=" + harness.Timeout.String()}
	f.call(f.newRun("ord_chair"), harness.RefundCall("ord_chair", 2500), spec.Allow)
	decisions := f.decisions()
	paid := decisions[len(decisions)-1].Name

	correct := []string{"correct", paid, "--expect=pending", "--reason=Finance must see refunds above 2,000"}
	_, err := f.FinanceLead.Kubectl(t.Context(), append([]string{"writ"}, correct...)...)
	wantError(t, err, "decisions/correct")
	f.wantVerbRefused("already answers", "correct", paid, "--expect=allow", "--reason=It was right")
	proposal := regexp.MustCompile(`prop-\w+`).FindString(f.writ(correct...))
	wantText(t, f.kubectl(f.Admin, "get", "proposals.ledger.writ.dev"), proposal, "open", "admin")
	wantText(t, f.writ("lineage", paid), "RESULTED_IN Outcome corrected")
	f.call(f.newRun("ord_desk"), harness.RefundCall("ord_desk", 2500), spec.Allow)

	f.proposeFile(f.packFile("1.1.0", ""))
	f.wantVerbRefused(proposal, wait...)
	f.wantVerbRefused(proposal, "promote", "refunds")
	_, err = f.Admin.Kubectl(t.Context(), "writ", "diff", "refunds")
	wantError(t, err, "exit status 1")
	f.wantServing(firstPack)

	printed := f.writ("proposal", proposal, "--case")
	capabilities := filepath.Join(cluster.Root, "examples", "refund", "capabilities.yaml")
	f.wantVerbRefused("exit status 1", "test", f.packFile("1.1.1", printed), capabilities)
	fix := f.packFile("1.2.0", printed, "refund_amount}, 3000]", "refund_amount}, 2000]", "of 3,000 is", "of 2,000 is", "amount_inr: 3000", "amount_inr: 2000")
	f.writ("test", fix, capabilities)
	pin := f.proposeFile(fix)
	wantText(t, f.kubectl(f.FinanceLead, "writ", "approve", f.signOffRequest(pin), "--yes"), "corrections")
	f.writ(wait...)
	f.writ("promote", "refunds")
	f.writ(wait...)
	f.ask(f.newRun("ord_lamp"), harness.RefundCall("ord_lamp", 2500))

	path := regexp.MustCompile(`(?s)is fixed.*Rolls back to: +shop.refunds@1.0.0.*decided.*corrected.*admin.*above 2,000` +
		`.*failed +shop.refunds@1.1.0.*met +shop.refunds@1.2.0.*signed.*finance-lead.*served +shop.refunds@1.2.0`)
	if !path.MatchString(f.writ("proposal", proposal)) {
		t.Errorf("the path does not match %s", path)
	}
	f.writ("rollback", "refunds")
	wantText(t, f.writ("proposal", proposal), "is open", "reopened")
	f.writ("dismiss", proposal, "--reason=Finance changed its mind")
	wantText(t, f.writ("history", "refunds"), "dismissed", "Finance changed its mind")
	f.writ("verify")
}
