package jsonlogic

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/testshared"
)

// example is a rule with the answer that json-logic-js 2.0.5 gives.
type example struct {
	Rule, Data, Result json.RawMessage
	Holds              *bool
	Error              bool
}

func parse(t testing.TB, rule string) *Expr {
	t.Helper()
	expr, err := Parse(json.RawMessage(rule))
	if err != nil {
		t.Fatal(err)
	}
	return expr
}

func (e example) check(t *testing.T) {
	t.Helper()
	expr := parse(t, string(e.Rule))
	data, _ := canon.Decode(e.Data)
	value, err := expr.Eval(data)
	if (err != nil) != e.Error {
		t.Errorf("%s on %s: error is %v", e.Rule, e.Data, err)
	}
	if err != nil {
		return
	}
	got, _ := canon.Marshal(finite(value))
	if want, _ := canon.Marshal(e.Result); !bytes.Equal(got, want) {
		t.Errorf("%s on %s: got %s, want %s", e.Rule, e.Data, got, want)
	}
	if holds, _ := expr.Holds(data); e.Holds != nil && holds != *e.Holds {
		t.Errorf("%s on %s: holds is %v", e.Rule, e.Data, holds)
	}
}

// finite puts null for NaN and infinities, as JSON.stringify did in the examples.
func finite(value any) any {
	switch value := value.(type) {
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil
		}
	case []any:
		for i := range value {
			value[i] = finite(value[i])
		}
	}
	return value
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil || len(data) == 0 {
		t.Fatalf("no examples in %s: %v", path, err)
	}
	return data
}

func readExamples(t testing.TB, lines []json.RawMessage) []example {
	t.Helper()
	examples := make([]example, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal(line, &examples[i]); err != nil {
			t.Fatal(err)
		}
	}
	return examples
}

func readLines(t testing.TB, path string) []example {
	t.Helper()
	var lines []json.RawMessage
	for line := range bytes.Lines(readFile(t, path)) {
		lines = append(lines, line)
	}
	return readExamples(t, lines)
}

func TestCornersOfJavaScript(t *testing.T) {
	for _, e := range readLines(t, "testdata/javascript.jsonl") {
		e.check(t)
	}
}

func TestCoercionTable(t *testing.T) {
	for _, e := range readLines(t, testshared.Path(t, "data/jsonlogic/coercion.jsonl")) {
		e.check(t)
	}
}

func TestCompatibilityTable(t *testing.T) {
	var entries []json.RawMessage
	if err := json.Unmarshal(readFile(t, testshared.Path(t, "data/jsonlogic/compatible.json")), &entries); err != nil {
		t.Fatal(err)
	}
	isHeading := func(entry json.RawMessage) bool { return entry[0] == '"' }
	for _, e := range readExamples(t, slices.DeleteFunc(entries, isHeading)) {
		e.check(t)
	}
}

func TestFailures(t *testing.T) {
	data := map[string]any{
		"few": make([]any, 200), "many": make([]any, maxSteps), "text": strings.Repeat("a", maxStringBytes), "int": 1,
		"loop": []any{map[string]any{"missing": map[string]any{"var": "loop"}}},
	}
	const twice = `[{"var":"accumulator"},{"var":"accumulator"}]`
	for rule, want := range map[string]string{
		`{"map":[{"var":"many"},1]}`:                                                     "100000 steps",
		`{"reduce":[{"var":"few"},{"cat":` + twice + `},"x"]}`:                           "1 MiB",
		`{"reduce":[{"var":"few"},{"merge":` + twice + `},[1]]}`:                         "100000 elements",
		`{"cat":{"reduce":[{"var":"few"},` + twice + `]}}`:                               "128 levels",
		`{"reduce":[[` + strings.Repeat("0,", 60) + `0],` + twice + `]}`:                 "100000 steps",
		`{"missing":{"var":"loop"}}`:                                                     "128 levels",
		`{"reduce":[{"var":"few"},{"substr":[{"var":"accumulator"},1]},{"var":"text"}]}`: "100000 steps",
		`{"var":"constructor.name"}`:                                                     "JavaScript's",
		`{"var":"few.map"}`:                                                              "JavaScript's",
		`{"!=":[[1],[1]]}`:                                                               "identity",
		`{"in":[{},[{}]]}`:                                                               "identity",
		`{"!":{"nope":1}}`:                                                               `unknown operator "nope"`,
		`{"var":"int"}`:                                                                  "not a JSON value",
	} {
		if _, err := parse(t, rule).Eval(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", rule, err, want)
		}
	}
	if holds, err := parse(t, `{"!":{"nope":1}}`).Holds(nil); holds || err == nil {
		t.Errorf("a failed evaluation gave %v, %v", holds, err)
	}
}

func TestNumbersSurviveText(t *testing.T) {
	expr := parse(t, `{"and":[{"==":[{"cat":{"var":""}},{"var":""}]},{"===":[{"+":{"cat":[" ",{"var":""},"kg"]}},{"var":""}]}]}`)
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Float64().Draw(t, "number")
		if holds, err := expr.Holds(number); !holds {
			t.Fatalf("%v changed on its way through a string: %v", number, err)
		}
	})
}

func FuzzEval(f *testing.F) {
	for _, e := range readLines(f, "testdata/javascript.jsonl") {
		f.Add([]byte(e.Rule), []byte(e.Data))
	}
	f.Fuzz(func(t *testing.T, rule, raw []byte) {
		expr, err := Parse(rule)
		if err != nil {
			return
		}
		data, _ := canon.Decode(raw)
		expr.Vars()
		value, err := expr.Eval(data)
		if holds, holdsErr := expr.Holds(data); err == nil && (holdsErr != nil || holds != toBoolean(value)) {
			t.Fatalf("Eval gave %v, but Holds %v, %v", value, holds, holdsErr)
		}
		if untouched, _ := canon.Decode(raw); !sameJSON(data, untouched) {
			t.Fatalf("evaluation changed the data to %v", data)
		}
	})
}

func sameJSON(a, b any) bool {
	first, _ := canon.Marshal(a)
	second, _ := canon.Marshal(b)
	return bytes.Equal(first, second)
}
