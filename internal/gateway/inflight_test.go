package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
)

func TestLargeResultsAreReadOneAtATimeWhileSmallCallsGoOn(t *testing.T) {
	t.Parallel()
	// One such result is more than the gateway shares out.
	large := `{"customer":"c1","total":9000,"notes":"` + strings.Repeat("x", 5<<20) + `"}`
	begun, finish := make(chan struct{}), make(chan struct{})
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			// This one declares no length.
			_, _ = io.WriteString(w, large)
		case strings.HasSuffix(r.URL.Path, "large"):
			w.Header().Set("Content-Length", fmt.Sprint(len(large)))
			_ = http.NewResponseController(w).Flush()
			begun <- struct{}{}
			<-finish
			_, _ = io.WriteString(w, large)
		default:
			_, _ = io.WriteString(w, `{"customer":"c1","total":9000}`)
		}
	}))
	defer shop.Close()
	p := newPod(t)
	p.connect(packtest.Pin(t), shop.URL)
	calls := p.open()

	var callers sync.WaitGroup
	var ended atomic.Int32
	start := func(body string, want contract.ToolStatus, waiting int) {
		callers.Go(func() {
			defer ended.Add(1)
			if result := p.call(calls, body, want); string(result.Output) != large {
				t.Errorf("%s got %d bytes: %s", body, len(result.Output), result.Error)
			}
		})
		if want == contract.ToolOK {
			<-begun
		}
		for p.gateway.WaitingForMemory() < waiting && ended.Load() == 0 {
			runtime.Gosched()
		}
	}
	const lookLarge = `{"capability_id":"orders.get","args":{"order":"large"}}`
	start(lookLarge, contract.ToolOK, 0)
	start(lookLarge, contract.ToolOK, 1)
	start(refund, contract.ToolCompleted, 2)
	if ended.Load() > 0 {
		t.Error("a large result did not wait for the one ahead of it")
	}
	p.call(calls, `{"capability_id":"orders.get","args":{"order":"o2"}}`, contract.ToolOK)
	close(finish)
	callers.Wait()
}

func TestARequestOfTooManyValuesIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	body := `{"capability_id":"orders.get","args":{"order":[` + strings.Repeat(`{"":{"":0}},`, 200_000) + `0]}}`
	if _, status, reply := p.send(t.Context(), p.open(), body); status != http.StatusRequestEntityTooLarge || !strings.Contains(string(reply), "gateway's memory") {
		t.Errorf("got %d %.200s", status, reply)
	}
}
