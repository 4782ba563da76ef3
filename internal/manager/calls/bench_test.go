package calls_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

// BenchmarkCalls times a read and a write in the manager alone, for profiles. make bench measures the whole.
func BenchmarkCalls(b *testing.B) {
	for _, load := range []struct {
		name    string
		clients int
		edits   []string
	}{{"1", 1, nil}, {"64", 64, nil}, {"limited", 1, servicestest.WithLimit("per: subject.order, calls: 1")}} {
		b.Run(load.name, func(b *testing.B) {
			desk := servicestest.New(b, append(load.edits, "toolCalls: 40", "toolCalls: 10000")...)
			var next atomic.Int64
			var clientsAtWork sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for client := range load.clients {
				agent := desk.Open("user-" + strconv.Itoa(client))
				clientsAtWork.Go(func() {
					for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
						order := "order-" + strconv.FormatInt(n, 10)
						agent.Look(order)
						agent.Refund(order, 100, order, spec.Allow)
					}
				})
			}
			clientsAtWork.Wait()
		})
	}
}

// BenchmarkAskingAgain times a call that finds its request pending, among other pending requests about the same order.
func BenchmarkAskingAgain(b *testing.B) {
	for _, others := range []int{0, 100, 999} {
		b.Run(strconv.Itoa(others), func(b *testing.B) {
			desk := servicestest.New(b)
			var agent *servicestest.Agent
			for n := range others + 1 {
				agent = desk.Open("user-" + strconv.Itoa(n))
				agent.Look("o1")
				agent.Refund("o1", 4000+n, strconv.Itoa(n), spec.Pending)
			}
			// A manager does this every second.
			must(0, desk.DB.Analyze(b.Context()))
			b.ReportAllocs()
			for b.Loop() {
				agent.Refund("o1", 4000+others, strconv.Itoa(others), spec.Pending)
			}
		})
	}
}
