package calls_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

// Random conversations on two replicas pay and cancel from one account, and leave writes in flight. By the shop's own
// books, no payment is made for a closed order or beyond the balance, and none that is due is refused.
func TestLookupsAgreeWithTheBooks(t *testing.T) {
	t.Parallel()
	shop := servicestest.NewShop(t, "agentMustRead: true, returnedBy: [cancel]", "maxAge: 1h", "key: id", "key: id, maxAge: 1h")
	managers, round := []*servicestest.Desk{shop.Desk, shop.Replica()}, 0
	rapid.Check(t, func(r *rapid.T) {
		if round++; testing.Short() && round > 5 || round > 30 && !t.Failed() {
			return
		}
		b := newBooks(shop, fmt.Sprint("c", round, "x"))
		agents := []*servicestest.Shopper{shop.Visit(b.customer), shop.Visit(b.customer), shop.Visit(b.customer)}
		var inFlight []func()
		for range 12 {
			agent, order := rapid.SampledFrom(agents).Draw(r, "agent"), b.customer+rapid.SampledFrom([]string{"1", "2", "3", "4"}).Draw(r, "order")
			agent.Manager = rapid.SampledFrom(managers).Draw(r, "manager")
			switch tool := rapid.SampledFrom([]string{"pay", "pay", "cancel", "get_order", "settle"}).Draw(r, "tool"); {
			case tool == "get_order":
				agent.Do(tool, order, spec.Allow)
			case tool != "settle":
				if settle := b.write(r, agent, tool, order); settle != nil {
					inFlight = append(inFlight, settle)
				}
			case len(inFlight) > 0:
				inFlight[0]()
				inFlight = inFlight[1:]
			}
		}
		for _, settle := range inFlight {
			settle()
		}
	})
	shop.ReplayAll()
}

// books are the truth about one customer, whose orders cost 30.3 each.
type books struct {
	shop       *servicestest.Shop
	customer   string
	affordable int
	closed     map[string]bool
}

func newBooks(shop *servicestest.Shop, customer string) *books {
	b := &books{shop: shop, customer: customer, affordable: 2, closed: map[string]bool{}}
	shop.Set("login "+customer, fmt.Sprintf(`{"id":%q}`, customer))
	b.publish()
	return b
}

func (b *books) publish() {
	b.shop.Set("get_account "+b.customer, fmt.Sprintf(`{"balance":%de-1}`, b.affordable*303))
	for i := range 4 {
		order := fmt.Sprint(b.customer, i+1)
		status := map[bool]string{false: "open", true: "closed"}[b.closed[order]]
		b.shop.Set("get_order "+order, fmt.Sprintf(`{"customer":%q,"status":%q,"skus":["a","b"]}`, b.customer, status))
	}
}

// write checks the answer to a write. If that went out, it returns the function that applies and settles it.
func (b *books) write(r *rapid.T, agent *servicestest.Shopper, tool, order string) func() {
	isDue := func() bool { return !b.closed[order] && (tool != "pay" || b.affordable > 0) }
	attempt, authorization, err := agent.Authorize(tool, order)
	if err != nil {
		r.Fatal(err)
	}
	if answer := authorization.Answer; answer != nil {
		if answer.Verdict != spec.Hold && isDue() {
			r.Fatalf("%s %s is due, and got %v", tool, order, answer.Reason)
		}
		return nil
	}
	return func() {
		if !isDue() {
			r.Fatalf("%s %s went out, and is not due", tool, order)
		}
		if b.closed[order] = true; tool == "pay" {
			b.affordable--
		}
		b.publish()
		if _, err := agent.Settle(attempt, servicestest.Answered(`{}`)); err != nil {
			r.Fatal(err)
		}
	}
}
