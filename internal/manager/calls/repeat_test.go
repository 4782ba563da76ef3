package calls_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
)

// These edits of the desk pack change money.note, a keyless MCP write.
var (
	// noSubject is how import leaves a tool.
	noSubject = []string{"      subjects: {order: args.order}\n      decision: {key: note", "      decision: {key: note", "    subjects: {customer: token.customer}\n", ""}
	noteGated = []string{
		"capability: note, allow: true}", "capability: note, allow: true, requires_approval_gate: FINANCE}",
		`{gate_id: FINANCE, when: {">": [{var: request.context.amount}, 3000]}`, `{gate_id: FINANCE, when: {"==": [1, 1]}`,
	}
)

func noteIdempotency(fields string) []string {
	return []string{"idempotency: {window: 1m}", "idempotency: {" + fields + "}"}
}

func noteArgs(text string) string { return fmt.Sprintf(`{"order":"o1","text":%q}`, text) }

func writeNote(agent *servicestest.Agent, text string, want spec.Verdict) *uplink.Answer {
	return agent.Call("money.note", noteArgs(text), fmt.Sprintf(`{"saved":%q}`, text), want)
}

func repeatRequest(agent *servicestest.Agent, operation string) uplink.AuthorizeRequest {
	request := agent.Request("", fmt.Sprintf(`{"operation":%q}`, operation))
	request.Tool = "writ_repeat"
	return request
}

func repeatWrite(t *testing.T, agent *servicestest.Agent, operation string, want spec.Verdict) *uplink.Answer {
	t.Helper()
	answer := must(agent.Try(repeatRequest(agent, operation), servicestest.Answered(`{"again":true}`)))
	if answer.Verdict != want {
		t.Fatalf("writ_repeat %s: got %s (%v), want %s", operation, answer.Verdict, answer.Reason, want)
	}
	return answer
}

// wantAlreadySent checks that an answer is no success, and says how to send the operation again.
func wantAlreadySent(t *testing.T, answer *uplink.Answer, operation string) {
	t.Helper()
	servicestest.WantCode(t, answer, "already_sent")
	if fix := answer.Reason.Fix; answer.Operation != operation || !strings.Contains(fix, "writ_repeat") || !strings.Contains(fix, operation) {
		t.Fatalf("the answer about %s names %s, and says: %s", operation, answer.Operation, fix)
	}
}

func toolError(text string) spec.Result {
	return spec.Result{Delivery: spec.Answered, IsError: true, Value: must(json.Marshal(text))}
}

func TestAnEqualWriteAfterAnotherIsNoSuccess(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, noSubject...)
	agent := desk.Open("u1")
	on := writeNote(agent, "on", spec.Allow)
	writeNote(desk.Open("u2"), "another owner's", spec.Allow)
	if again := writeNote(agent, "on", spec.Repeat); !strings.Contains(again.Reason.Fix, "writ_repeat") {
		t.Errorf("a repeat advises: %s", again.Reason.Fix)
	}
	writeNote(agent, "off", spec.Allow)

	third := writeNote(agent, "on", spec.Refuse)
	if wantAlreadySent(t, third, on.Operation); third.Result == nil || string(third.Result.Value) != `{"saved":"on"}` {
		t.Fatalf("the earlier result is missing: %+v", third)
	}
	second := repeatWrite(t, agent, on.Operation, spec.Allow)
	if second.Operation == on.Operation || second.Capability != "money.note" {
		t.Fatalf("the deliberate repeat is %+v", second)
	}
	if twice := repeatWrite(t, agent, on.Operation, spec.Repeat); twice.Operation != second.Operation {
		t.Errorf("naming an operation twice answered with %s", twice.Operation)
	}
	writeNote(agent, "something else", spec.Allow)
	wantAlreadySent(t, repeatWrite(t, agent, on.Operation, spec.Refuse), second.Operation)
	wantAlreadySent(t, writeNote(agent, "on", spec.Refuse), second.Operation)
}

func TestAWriteThatWasNotAppliedComesBetweenNothing(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t, noSubject...).Open("u1")
	writeNote(agent, "on", spec.Allow)
	must(agent.Try(agent.Request("money.note", noteArgs("off")), spec.Result{Delivery: spec.NotSent}))
	writeNote(agent, "on", spec.Repeat)
	writeNote(agent, "off", spec.Allow)
	writeNote(agent, "off", spec.Repeat)
}

func TestARetryAfterAnotherWriteOnItsSubjectIsNotSent(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	first := writeNote(agent, "pay", spec.Allow)
	writeNote(desk.Open("u2"), "another", spec.Allow)
	wantAlreadySent(t, writeNote(agent, "pay", spec.Refuse), first.Operation)
	desk.Clock.Advance(time.Minute)
	writeNote(agent, "pay", spec.Allow)
}

func TestAToolThatIsSafeToRepeatIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]string{
		"PUT":      {"mcp: {tool: add_note}", "http: {method: PUT, path: /note}"},
		"DELETE":   {"mcp: {tool: add_note}", "http: {method: DELETE, path: /note}"},
		"declared": noteIdempotency("repeats: Safe"),
	} {
		t.Run(name, func(t *testing.T) {
			agent := servicestest.New(t, slices.Concat(noSubject, edits)...).Open("u1")
			first := writeNote(agent, "on", spec.Allow)
			writeNote(agent, "on", spec.Repeat)
			writeNote(agent, "off", spec.Allow)
			if third := writeNote(agent, "on", spec.Allow); third.Operation == first.Operation {
				t.Error("it is not a new operation")
			}
			must(agent.Try(agent.Request("money.note", noteArgs("lost")), spec.Result{Delivery: spec.Lost}))
			writeNote(agent, "lost", spec.Hold)
		})
	}
}

func TestAPutCanBeDeclaredUnsafe(t *testing.T) {
	t.Parallel()
	edits := slices.Concat(noSubject, noteIdempotency("repeats: Unsafe"), []string{"mcp: {tool: add_note}", "http: {method: PUT, path: /note}"})
	agent := servicestest.New(t, edits...).Open("u1")
	first := writeNote(agent, "on", spec.Allow)
	writeNote(agent, "off", spec.Allow)
	wantAlreadySent(t, writeNote(agent, "on", spec.Refuse), first.Operation)
}

func TestRepeatsCanGoUnchecked(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t, slices.Concat(noSubject, noteIdempotency("repeats: Unchecked"))...).Open("u1")
	writeNote(agent, "tick", spec.Allow)
	must(agent.Try(agent.Request("money.note", noteArgs("tick")), spec.Result{Delivery: spec.Lost}))
	writeNote(agent, "tick", spec.Allow)

	for _, want := range []spec.Verdict{spec.Allow, spec.Repeat} {
		keyed := agent.Request("money.note", noteArgs("keyed"))
		keyed.IdempotencyKey = "k"
		if answer := must(agent.Try(keyed, servicestest.Answered(`{}`))); answer.Verdict != want {
			t.Fatalf("a keyed write got %s, want %s", answer.Verdict, want)
		}
	}
}

func TestADeliberateRepeatNeedsItsOwnApproval(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, noteGated...)
	agent := desk.Open("u1")
	desk.Approve(writeNote(agent, "on", spec.Pending).Approvals[0], "lead")
	first := writeNote(agent, "on", spec.Allow)

	desk.Approve(repeatWrite(t, agent, first.Operation, spec.Pending).Approvals[0], "lead")
	must(agent.Try(repeatRequest(agent, first.Operation), spec.Result{Delivery: spec.NotSent}))
	order := must(desk.Calls.Authorize(t.Context(), desk.Gateway, repeatRequest(agent, first.Operation))).Dispatch
	if sent := must(json.Marshal(order)); order == nil || !strings.Contains(string(sent), noteArgs("on")) {
		t.Fatalf("the order lacks the first call's arguments: %s", sent)
	}
	repeatWrite(t, agent, first.Operation, spec.Hold)
}

func TestOnlyOnesOwnSettledWriteCanBeRepeated(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent, stranger := desk.Open("u1"), desk.Open("u2")
	done := writeNote(agent, "on", spec.Allow)
	for _, operation := range []string{done.Operation, "op-none"} {
		_, err := stranger.Try(repeatRequest(stranger, operation), spec.Result{})
		servicestest.WantRefusal(t, err, "repeat_invalid")
	}

	agent.Look("o2")
	keyed := agent.Refund("o2", 10, "k", spec.Allow)
	if refused := repeatWrite(t, agent, keyed.Operation, spec.Refuse); !strings.Contains(refused.Reason.Fix, "new key") {
		t.Errorf("a write whose provider sees its key was answered: %v", refused.Reason)
	}
	lost := must(agent.Try(agent.Request("money.note", noteArgs("lost")), spec.Result{Delivery: spec.Lost}))
	repeatWrite(t, agent, lost.Operation, spec.Hold)
}

func TestWritRepeatIsListedBesideWrites(t *testing.T) {
	t.Parallel()
	listed := func(edits ...string) bool {
		agent := servicestest.New(t, edits...).Open("u1")
		tools := must(agent.Calls.Tools(t.Context(), agent.Gateway, agent.Scope)).Tools
		return slices.ContainsFunc(tools, func(tool uplink.Tool) bool { return tool.Name == "writ_repeat" })
	}
	if !listed() || listed(append(noteIdempotency("repeats: Unchecked"), "{keyArgument: key,", "{repeats: Unchecked, keyArgument: key,")...) {
		t.Error("writ_repeat must be listed exactly where a write could need it")
	}
}

func TestAToolsOwnErrorSettlesAWrite(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	failed := must(agent.Try(agent.Request("money.note", noteArgs("typo")), toolError("item not found")))
	if failed.Outcome != "failed" || !strings.Contains(failed.Reason.Fix, "writ_repeat") {
		t.Fatalf("got %s: %v", failed.Outcome, failed.Reason)
	}
	same := writeNote(agent, "typo", spec.Refuse)
	if wantAlreadySent(t, same, failed.Operation); same.Result == nil || !same.Result.IsError {
		t.Errorf("the earlier error is missing: %+v", same)
	}
	servicestest.WantCode(t, agent.Refund("o1", 10, "k", spec.Refuse), "evidence_stale")
	writeNote(agent, "corrected", spec.Allow)
	repeatWrite(t, agent, failed.Operation, spec.Allow)
}

func TestAFailedWriteCountsTowardsLimits(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t, "  runs:\n", "  limits: [{name: notes, capabilities: [money.note], per: user, calls: 1}]\n  runs:\n").Open("u1")
	must(agent.Try(agent.Request("money.note", noteArgs("typo")), toolError("no")))
	servicestest.WantCode(t, writeNote(agent, "corrected", spec.Refuse), "shared_limit_exceeded")
}

func TestWhatAnErrorProves(t *testing.T) {
	t.Parallel()
	status := func(code int) spec.Result { return spec.Result{Delivery: spec.Answered, Status: code} }
	post := []string{"mcp: {tool: add_note}", "http: {method: POST, path: /note}"}
	for name, c := range map[string]struct {
		edits  []string
		result spec.Result
		want   spec.Outcome
	}{
		"402":                 {post, status(402), spec.NotApplied},
		"409":                 {post, status(409), spec.NotApplied},
		"412":                 {post, status(412), spec.NotApplied},
		"408":                 {post, status(408), spec.Unknown},
		"499":                 {post, status(499), spec.Unknown},
		"500":                 {post, status(500), spec.Unknown},
		"409 with a key":      {slices.Concat(post, noteIdempotency("header: Idempotency-Key")), status(409), spec.Unknown},
		"409 with its header": {[]string{"mcp: {tool: add_note}", "http: {method: POST, path: /note, headers: {X-Idempotency-Key: text}}"}, status(409), spec.Unknown},
		"an unreadable answer": {
			nil, spec.Result{Delivery: spec.Answered, IsError: true, Problem: &spec.Reason{Code: "result_invalid"}}, spec.Unknown,
		},
		"money": {
			[]string{"      decision: {key: note", "      amount: {from: args.text, currency: INR}\n      decision: {key: note"}, toolError("no"), spec.Unknown,
		},
		"a status query": {
			[]string{"idempotency: {window: 1m}", "reconcile: {mcp: {tool: find}, args: {order: args.order}, applied: [{isError: false}]}"},
			toolError("no"), spec.Unknown,
		},
		"a declared failure": {
			append(post, "idempotency: {window: 1m}", `outcome: {failed: [{when: {"===": [{var: result.ok}, false]}}]}`),
			servicestest.Answered(`{"ok":false}`), "failed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			agent := servicestest.New(t, c.edits...).Open("u1")
			if got := must(agent.Try(agent.Request("money.note", `{"order":"o1","text":5}`), c.result)); got.Outcome != c.want {
				t.Errorf("got %s (%v), want %s", got.Outcome, got.Reason, c.want)
			}
		})
	}
}

func TestARetryAfterTheProvidersRefusalHasANewKey(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	agent.Look("o1")
	send := func(result spec.Result) string {
		request := agent.Request("money.refund", servicestest.RefundArgs("o1", 10, "k"))
		order := must(desk.Calls.Authorize(t.Context(), desk.Gateway, request)).Dispatch
		must(desk.Calls.Settle(t.Context(), desk.Gateway, uplink.SettleRequest{Attempt: request.Attempt, Result: result}))
		return order.Headers["Idempotency-Key"]
	}
	refusal := spec.Result{Delivery: spec.Answered, Status: 400}
	unsent, first, second, third := send(spec.Result{Delivery: spec.NotSent}), send(refusal), send(refusal), send(servicestest.Answered(`{}`))
	if unsent != first || first == second || second == third || first == third {
		t.Errorf("the keys were %s (not sent), %s and %s (refused), and %s", unsent, first, second, third)
	}
}

func TestPolicyAnswersBeforeAnotherCustomersWriteIsMentioned(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "subjects: {customer: token.customer}", "subjects: {customer: evidence.order.open}")
	owner := desk.Open("u1")
	owner.Look("o1")
	paid := owner.Refund("o1", 10, "k", spec.Allow)
	owner.Refund("o1", 10, "k", spec.Repeat)

	anonymous, other := desk.Open("u1"), desk.Open("u1")
	other.Call("orders.get", `{"order":"o2"}`, `{"customer":"c2","total":9000}`, spec.Allow)
	for _, stranger := range []*servicestest.Agent{anonymous, other} {
		if answer := stranger.Refund("o1", 10, "k", spec.Refuse); answer.Operation != "" || answer.Result != nil {
			t.Errorf("a stranger was told %+v", answer)
		}
		_, err := stranger.Try(repeatRequest(stranger, paid.Operation), spec.Result{})
		servicestest.WantRefusal(t, err, "repeat_invalid")
	}
	anonymous.Look("o1")
	if anonymous.Refund("o1", 10, "k", spec.Repeat).Result == nil {
		t.Error("a run of the same customer got no result")
	}
}

func TestAWriteThatCarriesBackARedactionMarkerIsRefused(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	writeNote(agent, "the manual says that cards show as [REDACTED:credit_card]", spec.Allow)

	result := servicestest.Answered(`{"customer":"c1","file":"ports [REDACTED:credit_card]"}`)
	result.Redacted = map[string]int{"credit_card": 1}
	must(agent.Try(agent.Request("orders.get", `{"order":"o1"}`), result))
	for _, text := range []string{
		"ports [REDACTED:credit_card]", "ports %5BREDACTED%3Acredit_card%5D", `{"nested":"\u005bREDACTED:credit_card]"}`,
		"cG9ydHMgW1JFREFDVEVEOmNyZWRpdF9jYXJkXQ==", "token [REDACTED:secret]",
	} {
		servicestest.WantCode(t, writeNote(agent, text, spec.Refuse), "redacted_argument")
	}
	writeNote(agent, "[REDACTED:by the court] is no marker of this pack", spec.Allow)
}

// loginDesk ties runs by a lookup, as an agent with no user tokens does. Its notes name no subject.
func loginDesk(t *testing.T, edits ...string) (login func(customer string) *servicestest.Agent) {
	desk := servicestest.New(t, slices.Concat(noSubject[:2], []string{"subjects: {customer: token.customer}", "subjects: {customer: evidence.order.open}"}, edits)...)
	return func(customer string) *servicestest.Agent {
		agent := desk.Open("kiosk")
		if customer != "" {
			agent.Call("orders.get", fmt.Sprintf(`{"order":"of %s"}`, customer), fmt.Sprintf(`{"customer":%q}`, customer), spec.Allow)
		}
		return agent
	}
}

func TestTwoCustomersEqualWritesAreTwoWrites(t *testing.T) {
	t.Parallel()
	login := loginDesk(t)
	ashas := writeNote(login("asha"), "gold card", spec.Allow)
	writeNote(login("bob"), "gold card", spec.Allow)
	wantAlreadySent(t, writeNote(login("asha"), "gold card", spec.Refuse), ashas.Operation)

	// Nothing shows whose retry this might be, so it is neither sent nor a success.
	nobody := login("")
	unsure := writeNote(nobody, "gold card", spec.Refuse)
	if servicestest.WantCode(t, unsure, "already_sent"); unsure.Result != nil || !strings.Contains(unsure.Reason.Fix, `"arguments"`) {
		t.Fatalf("got %+v: %v", unsure, unsure.Reason)
	}
	request := repeatRequest(nobody, unsure.Operation)
	request.Args = fmt.Appendf(nil, `{"operation":%q,"arguments":%s}`, unsure.Operation, noteArgs("gold card"))
	if answer := must(nobody.Try(request, servicestest.Answered(`{}`))); answer.Verdict != spec.Allow {
		t.Errorf("the advice led to %v", answer.Reason)
	}
}

func TestOneCustomersRequestIsNotAnothers(t *testing.T) {
	t.Parallel()
	login := loginDesk(t, noteGated...)
	asha, bob := login("asha"), login("bob")
	ashas, bobs := writeNote(asha, "gold card", spec.Pending).Approvals[0], writeNote(bob, "gold card", spec.Pending).Approvals[0]
	asha.Approve(ashas, "lead")
	must(bob.Vote(bobs, "lead", false))
	servicestest.WantCode(t, writeNote(bob, "gold card", spec.Refuse), "approval_denied")
	writeNote(asha, "gold card", spec.Allow)
}

func TestAKeyCanBeInsideAnArgument(t *testing.T) {
	t.Parallel()
	agent := servicestest.New(t, slices.Concat(noSubject, noteIdempotency("keyArgument: text.key"))...).Open("u1")
	must(agent.Try(agent.Request("money.note", `{"text":{"key":"a","says":"hi"}}`), spec.Result{Delivery: spec.Lost}))
	agent.Call("money.note", `{"text":{"key":"b","says":"hi"}}`, `{}`, spec.Hold)
	servicestest.WantCode(t, agent.Call("money.note", `{"text":{"key":"a","says":"bye"}}`, `{}`, spec.Refuse), "idempotency_conflict")
}

func TestAWriteDoesNotEndTheLogin(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, "subjects: {customer: token.customer}", "subjects: {customer: evidence.login}",
		"fields: [result.total]}\n", "fields: [result.total]}\n        - {name: login}\n",
		"required_evidence: [], allowed_outcomes: [kept", "required_evidence: [login], allowed_outcomes: [kept",
		"{order: args.order}\n      context:", "{order: args.order, customer: args.ref}\n      context:", noSubject[0], noSubject[1])
	agent := desk.Open("u1")
	agent.Look("o1")
	agent.Call("money.refund", `{"order":"o1","amount":10,"ref":"c1"}`, `{}`, spec.Allow)
	writeNote(agent, "still logged in", spec.Allow)
}

func TestWritRepeatNeedsAGatewayThatSendsItsArguments(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	agent := desk.Open("u1")
	desk.Gateway.Features = nil
	done := writeNote(agent, "on", spec.Allow)
	_, err := agent.Try(repeatRequest(agent, done.Operation), spec.Result{})
	servicestest.WantRefusal(t, err, sessions.CodeGatewayTooOld)
}
