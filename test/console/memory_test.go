package console

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/writ-dev/writ/test/harness"
)

func TestAMemoryIsContradictedCorrectedAndDeleted(t *testing.T) {
	t.Parallel()
	f, b := newFixture(t, "memory", 1, (*harness.Refund).AllowMemoryAndMandates), newBrowser(t)
	run := f.newRun("ord_chair")
	review := func(value string) string {
		request, err := run.Remember(t.Context(), "packaging", value)
		must(t, err)
		return f.url("inbox/" + request)
	}
	wantRecalled := func(text string) {
		t.Helper()
		var recalled json.RawMessage
		must(t, run.Do(t.Context(), http.MethodPost, run.Path()+"/recall", nil, &recalled))
		wantText(t, string(recalled), text)
	}
	b.signIn("head-of-finance", review("<b>paper</b>")).press("button", "Keep").want(http.StatusOK, "Kept")
	wantRecalled("paper")
	b.open(review("tin foil")).look("request-contradiction", "tin foil", "It contradicts this, which is promoted", "<b>paper</b>")

	b.open(f.url("memories?subject=customer:cus_1")).look("memories-no-match", "No memory matches")
	b.open(f.url("memories?state=held,a")).want(http.StatusBadRequest, "is not a state")
	b.open(f.url("memories?state=held")).press("#found a", "").look("memory-held", "until it is reviewed", "tin foil")
	b.wantNo("#correct")
	b.open(f.url("memories")).fill("[name=subject]", "customer:cus_100").choose("Promoted").press("button", "Search")
	if found := b.count("#found a"); found != 1 {
		t.Fatalf("the search found %d memories, want 1", found)
	}
	b.press("#found a", "").want(http.StatusOK, "<b>paper</b>").wantNo("main b")
	page := b.address()

	b.signIn("viewer", page).want(http.StatusOK, "Your role does not let you see its value").wantNo("main form, .scalar")
	b.post(page, "do", "delete", "reason", "Why not").want(http.StatusForbidden, "memories/delete")

	b.signIn("head-of-finance", page).post(page, "do", "correct", "value", "{straw", "format", "json", "reason", "Ticket 1")
	if b.want(http.StatusBadRequest, "Nothing was recorded", "not JSON").value("value") != "{straw" {
		t.Error("the value was lost")
	}
	b.choose("Text").press("button", "Replace").look("receipt", "Corrected", "erasure-", headOfFinance, "Copies erased from runs 1", run.ID)
	wantRecalled("{straw")
	b.press("#replacement", "").unfold("Delete it").fill("#delete textarea", "Ticket 2").press("button", "Delete").want(http.StatusOK, "Receipt", "Deleted")
	wantRecalled(`"memories":[]`)
	b.open(page).look("memory-gone", "It is gone for good", "erasure-")
}
