package importer_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

const chatAPI = head + "paths: {/messages: {post: {operationId: send}}}"

func outcomeOf(pin *pack.Pin, status int, body string) spec.Outcome {
	claim := authorize.DecisionPayload{Request: authorize.Request{
		Run: &model.Run{Revision: authorize.CurrentRevision}, Now: time.Now(), Call: authorize.Call{Capability: "shop.send", Args: []byte("{}")},
	}}
	return authorize.Examine(pin, claim, spec.Result{Delivery: spec.Answered, Status: status, Value: json.RawMessage(body)}, nil).Outcome()
}

func TestOneFlagSaysHowAServerReportsErrors(t *testing.T) {
	p := newProject(t)
	p.Settings.Errors = []string{"not_applied:result.ok=false", "result.error.code", "result.state=partly done", "text=^Error", "status=422"}
	pin := p.load(chatAPI).Pin
	for _, c := range []struct {
		status int
		body   string
		want   spec.Outcome
	}{
		{200, `{"ok":true}`, spec.Confirmed},
		{200, `{}`, spec.Confirmed},
		{200, `{"ok":0}`, spec.Confirmed},
		{200, `{"ok":false}`, spec.NotApplied},
		{504, `{"ok":false}`, spec.Unknown},
		{200, `{"error":{"code":"E1"}}`, spec.Failed},
		{201, `{"state":"partly done"}`, spec.Failed},
		{200, `"Error: no"`, spec.Failed},
		{422, `{}`, spec.Failed},
		{402, `{}`, spec.NotApplied},
		{408, `{}`, spec.Unknown},
	} {
		if got := outcomeOf(pin, c.status, c.body); got != c.want {
			t.Errorf("HTTP %d %s is %s, want %s", c.status, c.body, got, c.want)
		}
	}

	p.Settings.Errors = []string{""}
	if got := outcomeOf(p.load(chatAPI).Pin, 200, `{"ok":false}`); got != spec.Confirmed {
		t.Errorf("with the flag cleared, the outcome is %s", got)
	}
}

func TestAnErrorRuleThatCannotBeUsedIsNamed(t *testing.T) {
	for _, rule := range []string{"ok=false", "result.ok==false", "result.ok!=true", "text=(", "status=two", "isError", "failed"} {
		p := newProject(t)
		p.Settings.Errors = []string{rule}
		if _, err := p.try(chatAPI); err == nil || !strings.Contains(err.Error(), "--errors") {
			t.Errorf("%s gave %v", rule, err)
		}
	}
}

func TestImportTurnsNoDetectorOn(t *testing.T) {
	if redactions := newProject(t).load(chatAPI).Pin.Pack.Redactions; len(redactions) > 0 {
		t.Errorf("the pack has the redactions %v", redactions)
	}
}

func FuzzErrorRule(f *testing.F) {
	for _, seed := range []string{"result.ok=false", "not_applied:text=^no", "status=500", "result.a= ", `result.a="b"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		if err := (importer.Settings{Name: "shop", Errors: []string{rule}}).Check(); err != nil && !strings.HasPrefix(err.Error(), "--errors") {
			t.Errorf("%q gave %v", rule, err)
		}
	})
}

func TestAServicesIdempotencyKeyIsRecognised(t *testing.T) {
	p := newProject(t)
	p.load(head + `paths:
  /header: {post: {operationId: header, parameters: [{name: Idempotency-Key, in: header, required: true}]}}
  /query: {post: {operationId: query, parameters: [{name: idempotencyKey, in: query}]}}
  /body: {post: {operationId: body, requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Pay'}}}}}}
  /read: {get: {operationId: read, parameters: [{name: idempotency_key, in: query}]}}
components: {schemas: {Pay: {type: object, properties: {idempotency_key: {type: string}}}}}`)
	found := p.capabilities()
	for name, want := range map[string]spec.Idempotency{
		"header": {Header: "Idempotency-Key"}, "query": {KeyArgument: "idempotencyKey"}, "body": {KeyArgument: "body.idempotency_key"}, "read": {},
	} {
		if got := found[name].Idempotency; got != want {
			t.Errorf("%s has %+v, want %+v", name, got, want)
		}
	}
	if schema := string(found["header"].InputSchema); strings.Contains(schema, "Idempotency-Key") {
		t.Errorf("the header is left to the model: %s", schema)
	}
}
