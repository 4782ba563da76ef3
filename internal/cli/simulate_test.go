package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const simulatedPolicy = `
apiVersion: writ.dev/v1alpha1
kind: ContextPack
metadata: {name: bank-1.0.0}
spec:
  id: bank
  version: 1.0.0
  lookups:
    account: {tool: get_account, key: id}
  rules:
    - {name: hours, tools: [pay], require: now.getHours() < 17, message: The bank is shut.}
    - {name: tier, tools: [pay], require: "user.claims.tier >= 2 && user.role == 'clerk' && agent.name == 'teller'"}
    - {name: open, tools: [pay], require: account(args.id).open}
    - {name: large, tools: [pay], require: args.amount <= 100, otherwise: {approval: finance}}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: pay-1.0.0}
spec:
  id: bank.pay
  version: 1.0.0
  inputSchema: {type: object, properties: {id: {type: string}, amount: {type: number}}}
  risk: {effect: external_state, authority: service, reversibility: irreversible, interaction: api, data_scope: INTERNAL}
  mcp: {tool: pay}
  connection: {url: "http://bank/mcp"}
---
apiVersion: writ.dev/v1alpha1
kind: Capability
metadata: {name: get-account-1.0.0}
spec:
  id: bank.get_account
  version: 1.0.0
  inputSchema: {type: object, properties: {id: {type: string}}}
  risk: {effect: none, authority: service, reversibility: read_only, interaction: api, data_scope: INTERNAL}
  mcp: {tool: get_account}
  connection: {url: "http://bank/mcp"}
`

const simulatedRelease = `
apiVersion: writ.dev/v1alpha1
kind: Release
metadata: {name: bank}
spec:
  active: {pack: bank@1.0.0, capabilities: [bank.pay@1.0.0, bank.get_account@1.0.0]}
  serviceAccounts: [teller]
`

func payment(id string, amount int, more string) string {
	return fmt.Sprintf(`{"id":"%s",%s"messages":[{"role":"assistant","content":`+
		`[{"type":"tool_use","id":"c1","name":"x_pay","input":{"id":"a","amount":%d}}]}]}`+"\n", id, more, amount)
}

func runSimulate(t *testing.T, stdin, command string) (stdout, stderr string, status int) {
	t.Helper()
	const open = `"lookups":[{"tool":"get_account","args":{"id":"a"},"result":{"open":true}}],`
	files := map[string]string{
		"policy/bank.yaml": simulatedPolicy, "policy/release.yaml": simulatedRelease, "alone/bank.yaml": simulatedPolicy,
		"misspelt/bank.yaml": strings.Replace(simulatedPolicy, "args.amount", "args.amonut", 1),
		"log.jsonl": payment("small", 5, open) + payment("large", 500, open) + payment("unread", 5, "") +
			payment(`late\u202e`, 5, `"time":"2026-01-01T18:00:00Z",`) + payment("guest", 5, `"user":{"id":"g","claims":{"tier":1}},`),
	}
	const flags = " --user u --role clerk --claim tier=2 --time 2026-01-01T09:00:00Z --tool-prefix x_"
	return runOffline(t, files, stdin, strings.Fields("simulate"+flags+" "+command)...)
}

func TestSimulateReportsByRule(t *testing.T) {
	const want = `Judged 5 calls in 5 transcripts under bank@1.0.0. No tool was called.
Every call is allowed in 1 transcript.

VERDICT  CALLS  MEANING
allow    1      sent
refuse   2      not sent
pending  1      sent for approval
missing  1      not judged: the transcript cannot answer a lookup

refuse by hours (business_policy_denied): 1 call in 1 transcript
  late\u202e  c1  x_pay  The bank is shut.

refuse by tier (business_policy_denied): 1 call in 1 transcript
  guest  c1  x_pay  The rule tier does not hold.

pending by large (approval_required): 1 call in 1 transcript
  large  c1  x_pay  It needs approval under finance.

missing by open (lookup_missing): 1 call in 1 transcript
  unread  c1  x_pay  The rule needs get_account with {"id":"a"}.
`
	stdout, stderr, status := runSimulate(t, "", "policy log.jsonl")
	if diff := cmp.Diff(want, stdout); diff != "" || stderr != "" || status != 0 {
		t.Errorf("status %d, %q\n%s", status, stderr, diff)
	}
}

func TestSimulate(t *testing.T) {
	for _, c := range []struct {
		command, stdin, stdout, stderr string
		status                         int
	}{
		{"policy log.jsonl -o jsonl", "", `{"transcript":"small","call":"c1","verdict":"allow","rule":"","tool":"x_pay"}` + "\n", "", 0},
		{"policy log.jsonl -o jsonl", "", `{"transcript":"late\u202e","call":"c1","verdict":"refuse","rule":"hours",`, "", 0},
		{"policy log.jsonl --fail-on hold,missing", "", "Judged 5 calls", "1 call got the verdict missing", 1},
		{"policy log.jsonl --fail-on hold", "", "Judged 5 calls", "", 0},
		{"policy log.jsonl --fail-on denied", "", "", `"denied" is not a verdict`, 1},
		{"policy log.jsonl -", "\n{\n" + payment("p", 1, ""), "Judged 6 calls", "error: standard input:2: not JSON", 1},
		{"policy -", strings.Repeat("a,b\n", 100), "", "stopped after 10 lines", 1},
		{"policy -", "", "", "found no tool call in 0 transcripts", 0},
		{"policy - log.jsonl -", "", "", "only once", 1},
		{"policy", "", "", "a file of transcripts", 1},
		{"policy log.jsonl absent.jsonl -o jsonl", "", "", "absent.jsonl", 1},
		{"policy log.jsonl --candidate", "", "", "has no spec.candidate", 1},
		{"policy log.jsonl --release other", "", "", "its Releases are bank", 1},
		{"policy log.jsonl --context [1]", "", "", "--context", 1},
		{"policy log.jsonl --intent other", "", "intent_not_allowed", "", 0},
		{"alone log.jsonl", "", "refuse by tier (business_policy_denied): 4 calls", "", 0},
		{"misspelt log.jsonl", "", "", "line 14: ", 1},
	} {
		stdout, stderr, status := runSimulate(t, c.stdin, c.command)
		has := func(text, part string) bool { return strings.Contains(text, part) && (part == "") == (text == "") }
		if !has(stdout, c.stdout) || !has(stderr, c.stderr) || status != c.status {
			t.Errorf("%s: status %d\n%s\n%s", c.command, status, stdout, stderr)
		}
	}
}
