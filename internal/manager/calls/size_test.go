package calls_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// tableBytes are the bytes of each table, with its indexes.
type tableBytes map[string]int64

func (t tableBytes) minus(other tableBytes) tableBytes {
	for table := range t {
		t[table] -= other[table]
	}
	return t
}

// each divides the bytes among some calls.
func (t tableBytes) each(calls int) (each int64, byTable string) {
	for _, table := range slices.Sorted(maps.Keys(t)) {
		if bytes := t[table] / int64(calls); bytes != 0 {
			each, byTable = each+bytes, fmt.Sprintf("%s %s=%d", byTable, table, bytes)
		}
	}
	return each, byTable
}

// newLedger returns a desk with room for long runs. Some rows hold the tenant, so that is as long as a real UID.
func newLedger(t testing.TB, edits ...string) *servicestest.Desk {
	edits = append(edits, "toolCalls: 40", "toolCalls: 10000")
	desk := servicestest.New(t, edits...)
	desk.Gateway.Tenant = "0f8b7c1e-52d3-4a96-b1c7-9e64d2a3f508"
	desk.Cluster.Workload = desk.Gateway.Workload
	desk.Serve(packtest.Pin(t, edits...))
	return desk
}

// growth returns the bytes by which some calls make a ledger grow, once they are anchored and in the graph.
// A tenth as many go first, since the tables that hold a row only for a moment grow once.
func growth(t testing.TB, desk *servicestest.Desk, calls int, prepare func(*servicestest.Desk) func(n int)) tableBytes {
	measure := func() tableBytes {
		must(0, desk.Anchors.Extend(t.Context()))
		must(0, desk.Graph.Project(t.Context()))
		return storetest.Sizes(t, desk.Options.Options)
	}
	call := prepare(desk)
	play := func(from, until int) tableBytes {
		for n := from; n < until; n++ {
			if call(n); n%100 == 99 {
				measure()
			}
		}
		return measure()
	}
	before := play(0, calls/10)
	return play(calls/10, calls/10+calls).minus(before)
}

// handleOrders has several runs take turns, each with a user of its own. A turn looks an order up, and may refund it.
func handleOrders(perRun int, refund bool) func(*servicestest.Desk) func(int) {
	return func(desk *servicestest.Desk) func(int) {
		var agents [20]*servicestest.Agent
		return func(n int) {
			slot, order := n%len(agents), fmt.Sprint("order-", n)
			if n/len(agents)%perRun == 0 {
				agents[slot] = desk.Open(fmt.Sprint("user-", n))
			}
			found := fmt.Sprintf(`{"customer":"c1","total":%d,"item":"teapot %d"}`, 9000+n, n)
			if agents[slot].Call("orders.get", `{"order":"`+order+`"}`, found, spec.Allow); refund {
				agents[slot].Refund(order, 100+n, fmt.Sprint("key-", n), spec.Allow)
			}
		}
	}
}

// orderList is a result of 200 KB from an MCP tool, whose every record has values of its own.
func orderList(random *rand.Rand) spec.Result {
	var list strings.Builder
	for list.Len() < 200_000 {
		fmt.Fprintf(&list, `,{"id":"ord_%08x","status":%q,"total":%d.%02d,"currency":"INR","created":"2026-%02d-%02dT%02d:%02d:00Z",`+
			`"items":[{"sku":"SKU-%d","quantity":%d}]}`, random.Uint32(), []string{"open", "paid", "shipped"}[random.IntN(3)],
			random.IntN(9000), random.IntN(100), 1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(500),
			1+random.IntN(4))
	}
	result := servicestest.Answered(`{"customer":"c1","total":9000,"orders":[` + list.String()[1:] + `]}`)
	result.Content = must(json.Marshal([]map[string]string{{"type": "text", "text": string(result.Value)}}))
	return result
}

// BenchmarkStorage reports the bytes that each kind of call takes, with its indexes and its part of the graph.
func BenchmarkStorage(b *testing.B) {
	const calls = 2000
	random := rand.New(rand.NewPCG(1, 2))
	report := func(b *testing.B, calls int, grown tableBytes) {
		each, byTable := grown.each(calls)
		b.ReportMetric(float64(each), "stored-B/call")
		b.Log(byTable)
	}
	run := func(name string, calls int, prepare func(*servicestest.Desk) func(int)) {
		b.Run(name, func(b *testing.B) { report(b, calls, growth(b, newLedger(b), calls, prepare)) })
	}
	// A write needs a read before it, so it takes what the two take beyond the read alone.
	write := func(name string, perRun int, edits ...string) {
		b.Run(name, func(b *testing.B) {
			both := growth(b, newLedger(b, edits...), calls, handleOrders(perRun, true))
			report(b, calls, both.minus(growth(b, newLedger(b, edits...), calls, handleOrders(perRun, false))))
		})
	}
	write("write", 10)
	write("write-under-a-limit", 10, servicestest.WithLimit("per: user, calls: 100")...)
	write("only-write", 1)
	run("list", 200, func(desk *servicestest.Desk) func(int) {
		agent := desk.Open("u1")
		return func(n int) {
			must(agent.Try(agent.Request("orders.get", fmt.Sprintf(`{"order":"o%d"}`, n)), orderList(random)))
		}
	})
	run("poll", calls, func(desk *servicestest.Desk) func(int) {
		agent := desk.Open("u1")
		agent.Look("o1")
		return func(int) { agent.Refund("o1", 4200, "k", spec.Pending) }
	})
	run("repeat", calls, repeatLargeNote)
}

func repeatLargeNote(desk *servicestest.Desk) func(int) {
	agent, random := desk.Open("u1"), rand.New(rand.NewPCG(3, 4))
	var text strings.Builder
	for text.Len() < 50_000 {
		fmt.Fprintf(&text, "%x ", random.Uint64())
	}
	agent.Note(text.String(), spec.Allow)
	return func(int) { agent.Note(text.String(), spec.Repeat) }
}

func TestARepeatDoesNotStoreItsArgumentsAgain(t *testing.T) {
	t.Parallel()
	const calls = 20
	desk := newLedger(t)
	// The arguments take 25,000 bytes compressed. With so few calls, whole pages make the figure rough.
	if each, byTable := growth(t, desk, calls, repeatLargeNote).each(calls); each > 5000 {
		t.Errorf("a repeat takes %d bytes:%s", each, byTable)
	}
	desk.ReplayAll()
}
