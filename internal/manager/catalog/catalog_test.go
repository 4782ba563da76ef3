package catalog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/catalog"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAVersionMeansOneContentInATenant(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	other := packtest.Pin(t, "max: 50000", "max: 90000").Pack
	if err := desk.Catalog.PublishPack(t.Context(), desk.Gateway.Tenant, other); !errors.Is(err, catalog.ErrVersionTaken) {
		t.Errorf("publishing other content gave %v", err)
	}
	if err := desk.Catalog.PublishPack(t.Context(), "another", other); err != nil {
		t.Errorf("another tenant could not use the version: %v", err)
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	desk.Restart()
	want := packtest.Pin(t)
	resolve := func(pack spec.Ref) catalog.Resolution {
		return must(desk.Catalog.Resolve(t.Context(), desk.Gateway.Tenant, spec.Pin{Pack: pack, Capabilities: want.Exact().Capabilities}))
	}
	if got := resolve("desk@1.0.0"); got.Pin.Digest != want.Digest || len(got.Faults) > 0 {
		t.Errorf("got %+v", got)
	}
	if got := resolve("desk@2.0.0"); got.Pin != nil || len(got.Missing) != 1 {
		t.Errorf("an unpublished version gave %+v", got)
	}
	if got := resolve(spec.Ref("desk@1.0.0@sha256:" + strings.Repeat("0", 64))); got.Pin != nil || len(got.Faults) != 1 {
		t.Errorf("a wrong digest gave %+v", got)
	}
}

func TestAToolIsHeldToWhatItWasAtItsFirstCall(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	note := func(text string, result spec.Result) (expected *spec.Fingerprint, drift string) {
		request := agent.Request("money.note", `{"order":"o1","text":"`+text+`"}`)
		order := must(desk.Calls.Authorize(t.Context(), desk.Gateway, request)).Dispatch
		must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
		return order.MCP.Fingerprint, must(desk.Catalog.Endpoint(t.Context(), desk.Gateway.Tenant, spec.Version{ID: "money.note", Version: "1.0.0"})).Observed.Drift
	}
	first := &spec.Fingerprint{InputSchema: "one"}
	same := spec.Result{Delivery: spec.Answered, Listing: &spec.ToolListing{Fingerprint: first}}
	if expected, drift := note("a", same); expected != nil || drift != "" {
		t.Fatalf("the first call expected %v, and left %q", expected, drift)
	}
	expected, drift := note("b", spec.Result{Delivery: spec.NotSent, Listing: &spec.ToolListing{
		Fingerprint: &spec.Fingerprint{InputSchema: "two"}, InputSchema: []byte(`{"properties":{"order":{},"cc":{}}}`),
	}})
	if *expected != *first || !strings.Contains(drift, `"cc" is new, "text" is gone`) {
		t.Fatalf("expected %v, and left %q", expected, drift)
	}
	if _, still := note("c", spec.Result{Delivery: spec.NotSent}); still != drift {
		t.Errorf("an outage changed the drift to %q", still)
	}
	if _, drift := note("d", same); drift != "" {
		t.Errorf("a restored tool left %q", drift)
	}
}
