package redact

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
)

func TestPathsReachAValueThatIsSeveralBlocks(t *testing.T) {
	texts := []string{"The first is 078-05-1120.", `{"people":[{"ssn":"078-05-1120"}]}`, `{"people":[{"ssn":true}]}`}
	in := spec.Result{Value: json.RawMessage(quote(strings.Join(texts, "\n"))), Content: json.RawMessage(textBlocks(texts...))}
	got, err := redactor(t, nil, ssnRule).Result(in)
	const person = `{"people":[{"ssn":"[REDACTED:ssn]"}]}`
	want := []string{"The first is [REDACTED:ssn].", person, person}
	if err != nil || string(got.Value) != quote(strings.Join(want, "\n")) || string(got.Content) != textBlocks(want...) || got.Redacted["ssn"] != 3 {
		t.Errorf("got %s and %s with %v, %v", got.Value, got.Content, got.Redacted, err)
	}
}

func TestPathsReachTheValuesCopiesInTextAndMeta(t *testing.T) {
	const value, clean = `{"people":[{"ssn":"078-05-1120"}]}`, `{"people":[{"ssn":"[REDACTED:ssn]"}]}`
	const cut = `{"note":"\ud83c","people":[{"ssn":"219-09-9999"}]}`
	got, err := redactor(t, nil, ssnRule).Result(spec.Result{
		Value: json.RawMessage(value), Content: json.RawMessage(textBlocks(value, cut)), Meta: json.RawMessage(`{"shop/first":"078-05-1120"}`),
	})
	if want := textBlocks(clean, strings.Replace(cut, "219-09-9999", "[REDACTED:ssn]", 1)); err != nil || string(got.Value) != clean ||
		string(got.Content) != want || string(got.Meta) != `{"shop/first":"[REDACTED:ssn]"}` {
		t.Errorf("got %s, %s and %s, %v", got.Value, got.Content, got.Meta, err)
	}
}

func TestEmbeddedResources(t *testing.T) {
	const file, clean = `{"people":[{"ssn":"078-05-1120"}],"key":"hunter2-key"}`, `{"people":[{"ssn":"[REDACTED:ssn]"}],"key":"[REDACTED:secret]"}`
	resource := func(field, text string) json.RawMessage {
		if field == "blob" {
			text = base64.StdEncoding.EncodeToString([]byte(text))
		}
		return json.RawMessage(`[{"type":"resource","resource":{"uri":"x:1","` + field + `":` + quote(text) + `}}]`)
	}
	r := redactor(t, []string{"hunter2-key"}, ssnRule)
	for _, field := range []string{"text", "blob"} {
		got, err := r.Result(spec.Result{Content: resource(field, file)})
		if err != nil || string(got.Content) != string(resource(field, clean)) || got.Redacted["ssn"] != 1 || got.Redacted["secret"] != 1 {
			t.Errorf("%s: got %s with %v, %v", field, got.Content, got.Redacted, err)
		}
	}
	if got, err := r.Result(spec.Result{Content: resource("blob", "\xff"+file)}); err == nil || got.Content != nil {
		t.Errorf("a credential in binary data gave %s, %v", got.Content, err)
	}
}

func TestASightingKeepsAllButCredentials(t *testing.T) {
	listing := &spec.ToolListing{
		Fingerprint: &spec.Fingerprint{InputSchema: "sha256:1"},
		InputSchema: json.RawMessage(`{"default":"hunter2-key","examples":["` + visa + `"]}`), OutputSchema: json.RawMessage(`{"hunter2-key":1,"hunter2-key":2}`),
	}
	for _, value := range []string{`1`, `{"a":1,"a":2}`} {
		result, _ := redactor(t, []string{"hunter2-key"}).Result(spec.Result{Value: json.RawMessage(value), Listing: listing})
		if got := result.Listing; got.Fingerprint != listing.Fingerprint || got.OutputSchema != nil || result.Redacted != nil ||
			string(got.InputSchema) != `{"default":"[REDACTED:secret]","examples":["`+visa+`"]}` {
			t.Errorf("beside %s, got %s and %s", value, got.InputSchema, got.OutputSchema)
		}
	}
}

func TestACredentialThatAMessageCutsShortIsRemoved(t *testing.T) {
	token := "eyJhbGciOiJFZERTQSJ9." + strings.Repeat("claims", 80)
	got, err := redactor(t, []string{token}).Result(spec.Result{Problem: &spec.Reason{Message: "Refused: " + token[:290] + "."}})
	if err != nil || got.Problem.Message != "Refused: [REDACTED:secret]." {
		t.Errorf("got %v, %v", got.Problem, err)
	}
}
