package console

import (
	"net/http"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

// hidden returns the hidden fields of a form on the page, as post takes them, with more.
func (b *browser) hidden(form string, more ...string) []string {
	b.t.Helper()
	return append(eval[[]string](b, `[...document.querySelectorAll(%q + " input[type=hidden]")].flatMap(e => [e.name, e.value])`, form), more...)
}

func TestFormsThatAreOutOfDateOrSentTwiceChangeNothing(t *testing.T) {
	t.Parallel()
	f, b := newFixture(t, "stale", 1, (*harness.Refund).AllowMemoryAndMandates), newBrowser(t)
	run := f.newRun("ord_chair")
	link, err := f.Admin.ServeConsole(t.Context())
	must(t, err)
	propose := func(value string) {
		t.Helper()
		_, err := run.Remember(t.Context(), "packaging", value)
		must(t, err)
	}

	propose("paper")
	b.open(link).press("nav a", "Memory").press("#found a", "")
	page, deletion := b.address(), b.hidden("#delete", "do", "delete", "reason", "Asked")
	receipt := b.post(page, deletion...).want(http.StatusOK, "Receipt", "erasure-").text()
	propose("straw")
	if again := b.post(page, deletion...).want(http.StatusOK).text(); again != receipt {
		t.Errorf("the receipt was\n%s\nand is now\n%s", receipt, again)
	}
	b.press("nav a", "Memory").press("#found a", "In review").want(http.StatusOK, "straw")

	b.press("nav a", "Releases").press("main a", "refunds")
	page, stop := b.address(), b.hidden("#stop", "do", "stop", "reason", "First")
	b.post(page, stop...).post(page, stop...).want(http.StatusOK, "is stopped", "First")
	stale := b.hidden("#resume", "do", "resume", "reason", "Late")
	b.open(page).unfold("Resume").fill("#resume textarea", "Over").press("button", "Resume")
	b.post(page, stop...).want(http.StatusOK, "Stop every call")
	b.unfold("Stop every call").fill("#stop textarea", "Second").press("button", "Stop")
	b.post(page, stale...).want(http.StatusConflict, "Nothing was recorded", "has changed since it was shown", "Second")
	f.call(run, harness.Call{Capability: harness.Lookup, Args: harness.OrderArgs("ord_lamp")}, spec.Hold)
}
