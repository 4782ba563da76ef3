//go:build unix

package uplink

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// BenchmarkRoundTrip sends a typical request over TLS on loopback, and gets it back as the reply.
// A governed write makes two round trips. cpu-ns/op is the CPU time of the client and the server together.
// Both run in one process here. Between two processes, each goroutine switch and system call costs more.
func BenchmarkRoundTrip(b *testing.B) {
	body := AuthorizeRequest{
		Scope:   Scope{UserToken: strings.Repeat("user", 200), RunID: "run_01jgfjjz000000000000000000"},
		Attempt: "t9x3k0ABCDEFGHIJKLMNOPQRSTUVWXYZ", Capability: "payments.refund",
		Args: json.RawMessage(`{"order_id":"ord_kettle","amount_inr":1800,"idempotency_key":"ord_kettle-1800"}`),
	}
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			client := connect(b, echo)
			var sent atomic.Int64
			var running sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime()
			for range callers {
				running.Go(func() {
					for sent.Add(1) <= int64(b.N) {
						must(client.Do(b.Context(), Request{Verb: VerbAuthorize, Body: body, Reply: new(AuthorizeRequest)}))
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
