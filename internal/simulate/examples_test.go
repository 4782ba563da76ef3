package simulate_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/simulate"
	"github.com/writ-dev/writ/internal/testshared"
	"github.com/writ-dev/writ/internal/transcript"
)

// records holds a shop's users, orders and products, by table and id.
type records map[string]map[string]json.RawMessage

type conversation struct {
	ID    string
	Steps []struct {
		Tool, Result, Expect string
		Args                 json.RawMessage
		Changes              records
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func examplePin(t testing.TB, packFrom, toolsFrom string) *pack.Pin {
	t.Helper()
	var fixture packtest.Fixture
	for _, file := range []string{packFrom + "/pack.yaml", toolsFrom + "/capabilities.yaml"} {
		for _, object := range must(manifest.Read(file, bytes.NewReader(must(os.ReadFile("../../examples/"+file))))) {
			if object.Pack != nil {
				fixture.Pack = *object.Pack
			} else if object.Capability != nil {
				fixture.Capabilities = append(fixture.Capabilities, object.Capability.Definition)
			}
		}
	}
	return fixture.Pin(t)
}

func readConversations(t testing.TB, name string) (all []conversation) {
	t.Helper()
	for line := range bytes.Lines(must(os.ReadFile(testshared.Path(t, "data/"+name+"/conversations.jsonl")))) {
		var c conversation
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		all = append(all, c)
	}
	return all
}

// asTranscripts writes conversations in OpenAI's format. With a shop's records, a call that names an order gets
// that order and its customer as lookups.
func asTranscripts(conversations []conversation, shop records) []byte {
	var lines []byte
	for _, c := range conversations {
		var messages, lookups []string
		changed := map[string]json.RawMessage{}
		for i, step := range c.Steps {
			lookUp := func(tool, table, key, id string) json.RawMessage {
				record := changed[id]
				if record == nil {
					record = shop[table][id]
				}
				if record != nil {
					lookups = append(lookups, fmt.Sprintf(`{"tool":%q,"args":{%q:%q},"result":%s,"before":%d}`, tool, key, id, record, i))
				}
				return record
			}
			if shop != nil && !strings.HasPrefix(step.Tool, "get_") {
				order := lookUp("get_order_details", "orders", "order_id", member(step.Args, "order_id"))
				lookUp("get_user_details", "users", "user_id", member(order, "user_id"))
			}
			for _, table := range step.Changes {
				maps.Copy(changed, table)
			}
			messages = append(messages,
				fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%d,"function":{"name":%q,"arguments":%s}}]}`,
					i, step.Tool, must(json.Marshal(string(step.Args)))),
				fmt.Sprintf(`{"role":"tool","tool_call_id":%d,"content":%s}`, i, must(json.Marshal(step.Result))))
		}
		lines = fmt.Appendf(lines, `{"id":%q,"messages":[%s],"lookups":[%s]}`+"\n",
			c.ID, strings.Join(messages, ","), strings.Join(lookups, ","))
	}
	return lines
}

func member(object json.RawMessage, name string) string {
	value, _ := canon.Decode(object)
	value, _ = canon.Get(value, []string{name})
	text, _ := value.(string)
	return text
}

// No call gets the wrong verdict. One may be missing only if the transcript lacks the gateway's lookups.
func TestLabelledConversations(t *testing.T) {
	t.Parallel()
	var shop records
	if err := json.Unmarshal(must(os.ReadFile(testshared.Path(t, "data/retail/records.json"))), &shop); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		example string
		shop    records
		user    *spec.CaseUser
	}{
		{"retail", shop, nil},
		{"retail", nil, nil},
		{"airline", nil, &spec.CaseUser{ID: "customer", Claims: []byte(`{"local_time":"2024-05-15T15:00:00"}`)}},
	} {
		conversations, simulator := readConversations(t, c.example), newSimulator(t, examplePin(t, c.example, c.example))
		var summary simulate.Summary
		for recorded, err := range transcript.Read(c.example, bytes.NewReader(asTranscripts(conversations, c.shop))) {
			must(recorded, err).User = c.user
			outcomes := must(simulator.Judge(t.Context(), recorded))
			for i, step := range conversations[summary.Transcripts].Steps {
				excused := outcomes[i].Verdict == simulate.Missing && c.shop == nil
				if (step.Expect == "allow") != (outcomes[i].Verdict == spec.Allow) && !excused {
					t.Errorf("want %s, got %+v", step.Expect, outcomes[i])
				}
			}
			summary.Add(outcomes)
		}
		if summary.Verdicts[simulate.Missing] > summary.Calls/10 || summary.Transcripts != len(conversations) {
			t.Errorf("too little of %s was judged", c.example)
		}
		t.Logf("%s, lookups %t: %v, %d on old reads", c.example, c.shop != nil, summary.Verdicts, summary.OldReads)
	}
}

func BenchmarkRetail(b *testing.B) {
	lines := asTranscripts(readConversations(b, "retail"), nil)
	simulator := newSimulator(b, examplePin(b, "retail", "retail"))
	var summary simulate.Summary
	b.SetBytes(int64(len(lines)))
	b.ReportAllocs()
	for b.Loop() {
		for recorded, err := range transcript.Read("retail", bytes.NewReader(lines)) {
			summary.Add(must(simulator.Judge(b.Context(), must(recorded, err))))
		}
	}
	b.ReportMetric(float64(summary.Calls)/b.Elapsed().Seconds(), "calls/s")
}

// The cases of a pack with a document, as transcripts, get the verdicts that they expect.
func TestCasesOfADocument(t *testing.T) {
	t.Parallel()
	pin, compared := examplePin(t, "refund-document", "refund"), 0
	simulator := newSimulator(t, pin)
	for _, c := range pin.Pack.Spec.Cases {
		recorded := &transcript.Transcript{User: c.User}
		for _, step := range c.Steps {
			if step.After != "" || step.Approver != "" || c.Time != "" || c.Intent != "" || len(c.Context) > 0 {
				break
			}
			result := &transcript.Result{Text: cmp.Or(string(step.Result), "{}")}
			args := []byte(cmp.Or(string(step.Args), "{}"))
			recorded.Calls = append(recorded.Calls, transcript.Call{Tool: step.Call, Args: args, Result: result})
			if step.Expect == spec.Pending || step.Expect == spec.Escalate {
				break // Unlike a case, a simulation now approves it.
			}
		}
		for i, o := range must(simulator.Judge(t.Context(), recorded)) {
			if compared++; o.Verdict != c.Steps[i].Expect || o.AfterApproval != nil {
				t.Errorf("%s: want %s, got %+v", c.Name, c.Steps[i].Expect, o)
			}
		}
	}
	if compared == 0 {
		t.Error("no step was compared")
	}
}
