package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/examples/refund/shop"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/manager/quota"
	"github.com/writ-dev/writ/test/harness"
)

// The limits are spelled out here, so that changing one in the code fails a test.
const mebibyte = 1 << 20

// startLenient starts the example with a lookup that takes any arguments, and puts the extra ones in a body.
func startLenient(t *testing.T) fixture {
	f := newFixture(t)
	capability := &f.Capabilities[harness.Lookup].Spec
	capability.InputSchema, capability.HTTP.Method = json.RawMessage(`{"type": "object"}`), http.MethodPost
	f.Upstream.HandleFunc("POST /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		r.Method = http.MethodGet
		f.Upstream.ServeHTTP(w, r)
	})
	return f.start()
}

// lookUpWith sends a lookup with one more argument, and returns why it was not carried out.
func lookUpWith(t *testing.T, run harness.Run, extra string) error {
	body := `{"capability_id":"orders.lookup","args":{"order_id":"ord_chair",` + extra + `}}`
	var result contract.ToolResult
	err := run.Do(t.Context(), http.MethodPost, run.Path()+"/calls", []byte(body), &result)
	if err == nil && result.Status != contract.ToolOK {
		return fmt.Errorf("%s: %s", result.Status, result.Error)
	}
	return err
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	f := startLenient(t)
	run := f.newRun()
	text := func(size int) string { return `"text":"` + strings.Repeat("x", size) + `"` }
	// The envelope and the arguments are the first two levels.
	nested := func(depth int) string { return `"list":` + strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2) }

	must(t, lookUpWith(t, run, text(4*mebibyte-100)))
	must(t, lookUpWith(t, run, nested(64)))
	wantRefusal(t, lookUpWith(t, run, text(4*mebibyte)), http.StatusRequestEntityTooLarge, "4 MiB")
	wantRefusal(t, lookUpWith(t, run, nested(65)), http.StatusBadRequest, "64")
	wantRefusal(t, lookUpWith(t, run, nested(mebibyte)), http.StatusBadRequest, "64")
	wantRefusal(t, lookUpWith(t, run, `"order_id":"ord_mirror"`), http.StatusBadRequest, "duplicate", "order_id")
	if reads := f.Shop.Books().Reads; reads != 2 {
		t.Errorf("the shop got %d calls, want only the 2 within the limits", reads)
	}
}

func TestResultLimits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const order = `{"customer_id":"cus_100","total_inr":900,"refunded_inr":0,"risk_score":0,`
	for id, body := range map[string]string{
		"ord_deep":      order + `"list":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}",
		"ord_ambiguous": order + `"customer_id":"cus_200"}`,
		"ord_corrected": `{"customer_id":"cus_200",` + order[1:] + `"list":[]}`,
	} {
		f.Upstream.HandleFunc("/orders/"+id, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, body)
		})
	}
	f.Shop.Put(shop.Order{ID: "ord_large", Customer: shop.Customer, Notes: strings.Repeat("x", 16*mebibyte-1000)})
	f.Shop.Put(shop.Order{ID: "ord_too_large", Customer: shop.Customer, Notes: strings.Repeat("x", 16*mebibyte)})
	run := f.start().newRun()

	if got := len(f.call(run, lookup("ord_large"), spec.Allow).Output); got < 16*mebibyte-1000 {
		t.Errorf("a result within the limit was cut to %d bytes", got)
	}
	// Of two members with one name the last counts, and the agent never sees the one that the rules did not.
	if got := string(f.call(run, lookup("ord_corrected"), spec.Allow).Output); strings.Contains(got, "cus_200") || !strings.Contains(got, "cus_100") {
		t.Errorf("a result with a repeated key gave %s, want only the last", got)
	}
	for id, limit := range map[string]string{"ord_too_large": "16 MiB", "ord_deep": "64", "ord_ambiguous": "another customer"} {
		result := f.call(run, lookup(id), spec.Withhold)
		wantText(t, result.Error, limit)
		if string(result.Output) != "{}" || len(result.Metadata.Evidence) > 0 {
			t.Errorf("%s gave the output %.100s and the evidence %v, want neither", id, result.Output, result.Metadata.Evidence)
		}
	}
}

func TestPackSizeLimits(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ofSize := func(size int) []byte {
		f.Pack.Spec.Cases[0].Steps[2].Result = fmt.Appendf(nil, `{"padding": %q}`, strings.Repeat("x", size))
		manifest, err := harness.Manifest(f.Pack)
		must(t, err)
		return manifest
	}

	tooLarge := ofSize(mebibyte)
	wantText(t, lintErrors(t, tooLarge).Error(), "1 MiB")
	_, err := f.Admin.Pipe(t.Context(), tooLarge, "apply", "--server-side", "-f", "-")
	wantError(t, err, "1 MiB")

	large := ofSize(mebibyte - 16<<10)
	advice, err := f.Admin.Pipe(t.Context(), large, "writ", "lint", "-")
	must(t, err)
	wantText(t, advice, "--server-side")
	_, err = f.Admin.Pipe(t.Context(), large, "apply", "--server-side", "-f", "-")
	must(t, err)
	must(t, cluster.AwaitReady(t.Context(), f.Pack))
}

func TestOpenRunsAndPendingApprovalsAreLimitedPerNamespace(t *testing.T) {
	restartManager(t, "--max-open-runs=2", "--max-pending-approvals=1")
	f, neighbour := newFixture(t).start(), newFixture(t).start()

	run, spare := f.newRun("ord_chair", "ord_desk"), f.newRun()
	_, err := run.Open(t.Context(), harness.OpenRequest{})
	wantRefusal(t, err, http.StatusTooManyRequests, quota.CodeLimitExceeded, "2 open runs")
	request := f.ask(run, harness.RefundCall("ord_chair", 4200))
	_, err = run.Call(t.Context(), harness.RefundCall("ord_desk", 4200))
	wantRefusal(t, err, http.StatusTooManyRequests, quota.CodeLimitExceeded, "1 pending approvals")

	neighbour.ask(neighbour.newRun("ord_desk"), harness.RefundCall("ord_desk", 4200))

	must(t, spare.Do(t.Context(), http.MethodPost, spare.Path()+"/close", nil, new(json.RawMessage)))
	f.approve(request)
	f.ask(f.newRun("ord_desk"), harness.RefundCall("ord_desk", 4200))
}

func TestTheCallRateIsLimitedPerNamespace(t *testing.T) {
	restartManager(t, "--max-calls-per-second=1")
	f, neighbour := newFixture(t).start(), newFixture(t).start()
	run := f.newRun()

	// However slow the machine, not all of these can be a second apart.
	const calls = 20
	errs := make(chan error, calls)
	for range calls {
		go func() {
			_, err := run.Call(t.Context(), lookup("ord_chair"))
			errs <- err
		}()
	}
	sent := 0
	for range calls {
		if err := <-errs; err == nil {
			sent++
		} else {
			wantRefusal(t, err, http.StatusTooManyRequests, quota.CodeLimitExceeded, "1 calls a second")
		}
	}
	if reads := f.Shop.Books().Reads; sent == calls || reads != sent {
		t.Errorf("%d of %d calls went through, and the shop got %d", sent, calls, reads)
	}
	neighbour.newRun()
}
