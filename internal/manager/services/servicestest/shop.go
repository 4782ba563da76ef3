package servicestest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/uplink"
)

// Shop is a Desk that serves packtest.Shop, with the server behind it.
type Shop struct {
	*Desk
	mutex sync.Mutex
	// Answers are the answers to reads, by "TOOL ID". Any other read is answered with an error.
	Answers map[string]string
	// Lookups lists the reads that gateways have made for rules, in the same form.
	Lookups []string
}

// NewShop has the customers c1 and c2. The orders o1 and o2 of c1 cost 30.3, o3 costs 150, and o9 is c2's.
func NewShop(t testing.TB, edits ...string) *Shop {
	t.Helper()
	s := &Shop{Desk: New(t), Answers: map[string]string{
		"login c1": `{"id":"c1"}`, "login c2": `{"id":"c2"}`, "get_account c1": `{"balance":432.1,"seen":1}`,
		"get_order o1":  `{"customer":"c1","status":"open","skus":["a","b"]}`,
		"get_order o2":  `{"customer":"c1","status":"open","skus":["a","b"]}`,
		"get_order o3":  `{"customer":"c1","status":"open","skus":["c"]}`,
		"get_order o9":  `{"customer":"c2","status":"open","skus":[]}`,
		"get_product a": `{"price":10.1}`, "get_product b": `{"price":20.2}`, "get_product c": `{"price":150}`,
	}}
	s.Serve(packtest.Shop(t, edits...))
	return s
}

// Shopper plays an agent with no user token, and its gateway, in one conversation.
type Shopper struct {
	*Shop
	// Manager is the replica that it talks to.
	Manager *Desk
	Scope   uplink.Scope
}

// Visit starts a conversation, which logs in unless customer is empty.
func (s *Shop) Visit(customer string) *Shopper {
	s.t.Helper()
	shopper := &Shopper{Shop: s, Manager: s.Desk, Scope: uplink.Scope{SessionID: rand.Text()}}
	if customer != "" {
		shopper.Do("login", customer, spec.Allow)
	}
	return shopper
}

// Authorize asks about a call with one argument, and makes the lookups that the manager orders.
func (s *Shopper) Authorize(tool, value string) (attempt string, _ uplink.Authorization, _ error) {
	name := cmp.Or(map[string]string{"login": "email", "get_product": "sku", "get_account": "id", "note": "text"}[tool], "order")
	return s.Ask(uplink.AuthorizeRequest{Scope: s.Scope, Tool: tool, Args: fmt.Appendf(nil, `{%q:%q}`, name, value)})
}

// Ask is Authorize for any request.
func (s *Shopper) Ask(request uplink.AuthorizeRequest) (attempt string, _ uplink.Authorization, _ error) {
	for request.WaitMS = new(int64(0)); ; {
		request.Attempt = rand.Text()
		authorization, err := s.Manager.Calls.Authorize(s.t.Context(), s.Gateway, request)
		order := authorization.Dispatch
		if err != nil || order == nil || order.Lookups == nil {
			return request.Attempt, authorization, err
		}
		var args map[string]string
		if err := json.Unmarshal(order.Args, &args); err != nil {
			return "", authorization, err
		}
		read := order.MCP.Tool + " " + cmp.Or(args["order"], args["id"], args["sku"])
		s.mutex.Lock()
		s.Lookups = append(s.Lookups, read)
		s.mutex.Unlock()
		if answer, err := s.Settle(request.Attempt, s.result(read)); err != nil || answer.Release || answer.Result != nil {
			return "", authorization, cmp.Or(err, errors.New("the result of a lookup was released to the agent"))
		}
		request.Lookups = *order.Lookups
	}
}

// Settle reports the result of an attempt.
func (s *Shopper) Settle(attempt string, result spec.Result) (*uplink.Answer, error) {
	return s.Manager.Calls.Settle(s.t.Context(), s.Gateway, uplink.SettleRequest{Attempt: attempt, Result: result})
}

// Set changes a record. The value "lost" stands for no answer.
func (s *Shop) Set(read, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.Answers[read] = value
}

func (s *Shop) result(read string) spec.Result {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	value, known := s.Answers[read]
	if value == "lost" {
		return spec.Result{Delivery: spec.Lost}
	}
	return spec.Result{Delivery: spec.Answered, IsError: !known, Value: json.RawMessage(cmp.Or(value, `"not found"`))}
}

// Do makes a call, and checks its verdict. A write is answered with its record if it has one, and else with {}.
func (s *Shopper) Do(tool, value string, want spec.Verdict) *uplink.Answer {
	s.t.Helper()
	attempt, authorization, err := s.Authorize(tool, value)
	must(s.t, err)
	answer := authorization.Answer
	if answer == nil {
		result := s.result(tool + " " + value)
		if authorization.Dispatch.Write && result.IsError {
			result = spec.Result{Delivery: spec.Answered, Value: json.RawMessage(`{}`)}
		}
		answer, err = s.Settle(attempt, result)
		must(s.t, err)
	}
	if answer.Verdict != want {
		s.t.Fatalf("%s %s: got %s (%v), want %s", tool, value, answer.Verdict, answer.Reason, want)
	}
	return answer
}

// WantLookups checks the lookups that were made since it was last called.
func (s *Shop) WantLookups(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.Lookups, want) {
		s.t.Errorf("got the lookups %q, want %q", s.Lookups, want)
	}
	s.Lookups = nil
}
