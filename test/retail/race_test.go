package retail

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/test/harness"
)

// raceForGiftCard has one customer move two orders of $60 to a gift card of $100, from two conversations at once.
// Both have just seen the whole balance, and the shop would accept both.
func raceForGiftCard(t *testing.T, s *shop, clients [2]*mcp.ClientSession, customer string) {
	t.Helper()
	const price = 60
	balance := 100
	profile := func() map[string]json.RawMessage {
		const methods = `{"payment_methods": {"card": {"source": "credit_card"}, "gift": {"source": "gift_card", "balance": %d}}}`
		return map[string]json.RawMessage{customer: fmt.Appendf(nil, methods, balance)}
	}
	order := fmt.Appendf(nil, `{"user_id": %q, "status": "pending", "payment_history": [{"payment_method_id": "card", "amount": %d}]}`,
		customer, price)
	orders := [2]string{customer + "-a", customer + "-b"}
	s.reset(records{"users": profile(), "orders": {orders[0]: order, orders[1]: order}})
	s.cue(step{Result: customer})

	type args map[string]string
	var racers [2]conversation
	for i, client := range clients {
		racers[i] = conversation{client, orders[i]}
		for _, read := range []struct{ tool, key, value string }{
			{"find_user_id_by_email", "email", customer + "@example.com"},
			{"get_user_details", "user_id", customer},
			{"get_order_details", "order_id", orders[i]},
		} {
			if got := must(racers[i].call(t.Context(), read.tool, args{read.key: read.value})); got.Verdict != spec.Allow {
				t.Fatalf("%s: %s", read.tool, got.text)
			}
		}
	}

	s.follow(func() step {
		balance -= price
		return step{Result: "done", Changes: records{"users": profile()}}
	})
	var answers [2]string
	var all sync.WaitGroup
	for i, racer := range racers {
		all.Go(func() {
			// A call that is held while the other is in flight is told to try again.
			err := harness.Eventually(t.Context(), "a final answer", func(ctx context.Context) error {
				got, err := racer.call(ctx, "modify_pending_order_payment", args{"order_id": orders[i], "payment_method_id": "gift"})
				if answers[i] = fmt.Sprint(got.Verdict, " ", got.Rule); got.Verdict == spec.Hold {
					return fmt.Errorf("it is held: %s", got.text)
				} else if err != nil {
					t.Error(err)
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	slices.Sort(answers[:])
	if writes, _ := s.received(); len(writes) != 1 || answers != [2]string{"allow ", "refuse covers-total"} {
		t.Errorf("%s: the answers are %q, and the shop got %q; want one write", customer, answers, writes)
	}
}
