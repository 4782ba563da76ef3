package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

var ssnRule = spec.Redaction{Name: "ssn", Paths: []string{"result.people.*.ssn", "result.notes.1"}}

func textBlocks(texts ...string) string {
	for i, text := range texts {
		texts[i] = `{"type":"text","text":` + quote(text) + `}`
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func TestCheck(t *testing.T) {
	for want, rule := range map[string]spec.Redaction{
		"needs a name":     {Detector: "pan"},
		"exactly one":      {Name: "a"},
		"set exactly":      {Name: "a", Pattern: "a", Unenforced: true},
		"credit_card, pan": {Name: "a", Detector: "iban"},
		"RE2":              {Name: "a", Pattern: "(?=a)"},
		"empty text":       {Name: "a", Pattern: "a*"},
		`"args.a"`:         {Name: "a", Paths: []string{"args.a"}},
		`"result.a..b"`:    {Name: "a", Paths: []string{"result.a..b"}},
		`"result.a[*].b"`:  {Name: "a", Paths: []string{"result.a[*].b"}},
	} {
		_, newErr := New([]spec.Redaction{rule}, nil)
		if err := Check(rule); err == nil || newErr == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", rule, err, want)
		}
	}
	if err := Check(spec.Redaction{Name: "a", Unenforced: true}); err != nil {
		t.Error(err)
	}
}

func TestValues(t *testing.T) {
	r := redactor(t, nil, ssnRule, spec.Redaction{Name: "code", Pattern: `\b[A-Z]{8}\b`})
	for value, want := range map[string]string{
		`{ "n": 9007199254740993, "f": 1.50e0, "s": "\u00e9<", "c": ` + visa + ` }`: `{ "n": 9007199254740993, "f": 1.50e0, "s": "\u00e9<", "c": "CARD" }`,

		`[4.111111111111111e15, 4.111111111111111, "\u0034111111111111111"]`: `["CARD", 4.111111111111111, "CARD"]`,
		`{"` + visa + `":1,"5555555555554444":2}`:                            `{"CARD":1,"CARD#2":2}`,
		`"{\"a\": 1, \"a\": ` + visa + `}"`:                                  `"{\"a\": 1, \"a\": \"CARD\"}"`,
		`"use ABCDEFGH"`:                                                     `"use [REDACTED:code]"`,
		`{"people":[{"ssn":{"a":1}},{"ssn":null},{"s\u0073n":2}],"ssn":3}`:   `{"people":[{"ssn":"SSN"},{"ssn":null},{"s\u0073n":"SSN"}],"ssn":3}`,
		`{"people":{"x":"{\"ssn\":true}"},"notes":["a","b"]}`:                `{"people":{"x":"{\"ssn\":\"SSN\"}"},"notes":["a","SSN"]}`,
	} {
		want = strings.NewReplacer("CARD", card, "SSN", "[REDACTED:ssn]").Replace(want)
		if got, err := r.Result(spec.Result{Value: json.RawMessage(value)}); err != nil || string(got.Value) != want {
			t.Errorf("%s: got %s, %v; want %s", value, got.Value, err, want)
		}
	}
}

func TestPathsReachTheTextThatRepeatsTheValue(t *testing.T) {
	const value = `{"people":[{"ssn":"078-05/1120"},{"ssn":7}],"count":7}`
	got, err := redactor(t, nil, ssnRule).Result(spec.Result{
		Value: json.RawMessage(value),
		Content: json.RawMessage(textBlocks(
			`{"count": 7, "people": [{"ssn": "078-05\/1120"}, {"ssn": 7}]}`,
			`[{"ssn":"078-05\/1120"}]`,
			"SSN078-05/1120 and 7, of 77",
		)),
	})
	want := strings.ReplaceAll(textBlocks(
		`{"count": 7, "people": [{"ssn": "@"}, {"ssn": "@"}]}`, `[{"ssn":"@"}]`, "SSN@ and @, of 77",
	), "@", "[REDACTED:ssn]")
	if err != nil || string(got.Content) != want {
		t.Errorf("got %s, %v; want %s", got.Content, err, want)
	}
}

func TestContentBlocks(t *testing.T) {
	const blocks = `[{"type":"image","data":"AA/VISA/A"},{"data":"CARD","type":"text","text":"CARD","CARD":1},
		{"type":"resource","resource":{"uri":"x:CARD","text":"CARD","blob":"VISA"}},{"type":"CARD"},null]`
	r := redactor(t, nil, spec.Redaction{Name: "words", Pattern: "text|type"})
	got, err := r.Result(spec.Result{Content: json.RawMessage(strings.NewReplacer("VISA", visa, "CARD", visa).Replace(blocks))})
	if want := strings.NewReplacer("VISA", visa, "CARD", card).Replace(blocks); err != nil || string(got.Content) != want {
		t.Errorf("got %s, %v; want %s", got.Content, err, want)
	}
}

func TestCountsAndProblem(t *testing.T) {
	value := `[` + visa + `,"` + visa + `"]`
	in := spec.Result{
		Status: 200, Value: json.RawMessage(value), Content: json.RawMessage(textBlocks(value)),
		Problem: &spec.Reason{Code: "lost", Message: "bad key hunter2"},
	}
	got, err := redactor(t, []string{"hunter2"}).Result(in)
	if err != nil || got.Status != 200 || got.Problem.Message != "bad key [REDACTED:secret]" ||
		!maps.Equal(got.Redacted, map[string]int{"credit_card": 2, "secret": 1}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if string(in.Value) != value || in.Problem.Message != "bad key hunter2" {
		t.Errorf("the caller's result changed to %+v", in)
	}
}

func TestWhatCannotBeRedactedIsDropped(t *testing.T) {
	r := redactor(t, nil, spec.Redaction{Name: "prefix", Pattern: "ID"}, spec.Redaction{Name: strings.Repeat("n", 256), Pattern: "z"})
	for value, want := range map[string]string{
		`{"` + visa + `":1,"` + visa + `":2}`: "read in only one way",
		`"ID` + visa + `"`:                    `["credit_card"] still matches`,
		`{"` + visa + `":1,"` + card + `":2}`: "did not hold",
		quote(strings.Repeat("z", 1<<18)):     "limit of 16 MiB",
	} {
		got, err := r.Result(spec.Result{Delivery: spec.Answered, Value: json.RawMessage(value)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), visa) ||
			got.Value != nil || got.Delivery != spec.Answered {
			t.Errorf("%.60s: got %.60s, %v; want %q", value, got.Value, err, want)
		}
	}
}

func FuzzResult(f *testing.F) {
	for _, seed := range []string{
		`{"people":[{"ssn":"a%41"}],"c":` + visa + `}`, `"\\ud83d\\ude00 %zz 4111 1111 1111 1111"`, textBlocks(`{"notes":[1,2]}`),
	} {
		f.Add([]byte(seed))
	}
	r := redactor(f, []string{"hunter2"}, ssnRule)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := r.Result(spec.Result{Value: data, Content: data})
		switch {
		case err != nil || len(data) == 0:
		case canon.Check(got.Value) != nil || canon.Check(got.Content) != nil:
			t.Fatalf("the JSON broke: %s and %s", got.Value, got.Content)
		case bytes.Contains(got.Value, []byte("hunter2")) || bytes.Contains(got.Value, []byte(`"`+visa+`"`)):
			t.Fatalf("something is left in %s", got.Value)
		case got.Redacted == nil && !bytes.Equal(got.Value, data):
			t.Fatalf("%s changed with nothing counted", got.Value)
		}
	})
}

func BenchmarkResult(b *testing.B) {
	r := redactor(b, []string{"sk_live_0123456789"}, ssnRule)
	for _, mebibytes := range []int{1, 8} {
		var people []string
		for i := range mebibytes << 20 / 100 {
			people = append(people, fmt.Sprintf(`{"ssn":"%09d","card":"%s","at":"2024-05-15T15:00:00Z","note":"50%% off, ok"}`, i, visa))
		}
		value := `{"people":[` + strings.Join(people, ",") + `]}`
		in := spec.Result{Value: json.RawMessage(value), Content: json.RawMessage(textBlocks("Found: " + value))}
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			b.SetBytes(int64(len(in.Value) + len(in.Content)))
			for b.Loop() {
				if _, err := r.Result(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
