package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestHeadersAndMediaReachAnAgentOfTheHTTPAPI(t *testing.T) {
	t.Parallel()
	edits := []string{"path: /refunds}", "path: /refunds, responseHeaders: [x-card]}"}
	p := newPod(t, edits...)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		if r.Method == http.MethodGet {
			w.Header().Set("Link", `</orders?page=2>; rel="next"`)
			fmt.Fprint(w, `{"customer":"c1","total":9000}`)
			return
		}
		w.Header().Set("Location", "/refunds/7")
		w.Header().Set("X-Card", "4111 1111 1111 1111")
		w.WriteHeader(http.StatusCreated)
		if p.refunds.Add(1) > 1 {
			fmt.Fprint(w, "\x89PNG\r\n\x1a\n")
		}
	}))
	defer shop.Close()
	p.connect(packtest.Pin(t, edits...), shop.URL)
	calls := p.open()
	wantText(t, string(p.call(calls, look, contract.ToolOK).Metadata.Headers), `{"Link":`, "page=2")
	// The second is a repeat, which gets the stored result.
	for range 2 {
		const want = `{"headers":{"Location":"/refunds/7","X-Card":"[REDACTED:credit_card]"}}`
		if got := string(p.call(calls, refund, contract.ToolCompleted).Output); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	p.call(calls, look, contract.ToolOK)
	receipt := p.call(calls, `{"capability_id":"money.refund","args":{"order":"o1","amount":5}}`, contract.ToolCompleted)
	wantText(t, string(receipt.Output), `{"content":[{"type":"image"`)
}
