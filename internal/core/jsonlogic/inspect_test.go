package jsonlogic

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestProblems(t *testing.T) {
	expr := parse(t, `{"or":[true, {"!":{"=":[1,1]}}, {"map":[[],[{"nope":1}]]},
		{"min":1,"max":{"data":1}}, {"<":[1,2],">":[1,2]}]}`)
	var got []string
	for _, problem := range expr.Problems() {
		summary, _, _ := strings.Cut(problem.Message, ";")
		got = append(got, problem.Path+": "+summary)
	}
	want := []string{
		`.or[1].!: unknown operator "="`,
		`.or[2].map[1][0]: unknown operator "nope"`,
		`.or[4]: the operators ["<" ">"] share one object, which makes it a literal that is always true`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestListedOperatorsAreKnownToEvaluation(t *testing.T) {
	for _, operator := range operators {
		if _, err := parse(t, `{"`+operator+`":[1,[]]}`).Eval(nil); err != nil {
			t.Errorf("%s: %v", operator, err)
		}
	}
}

func TestVars(t *testing.T) {
	for rule, want := range map[string][]Var{
		`{"var":[]}`:                     {{}},
		`{"var":1.0}`:                    {{Name: "1"}},
		`{"var":["a.b",{"var":"c"}]}`:    {{Name: "a.b"}, {Path: ".var[1]", Name: "c"}},
		`{"!":{"var":{"cat":["a"]}}}`:    {{Path: ".!", Dynamic: true}},
		`{"missing_some":[1,["a","b"]]}`: {{Name: "a"}, {Name: "b"}},
		`{"missing":{"var":"keys"}}`:     {{Dynamic: true}, {Path: ".missing", Name: "keys"}},
		`{"a":{"var":"x"},"b":1}`:        nil,

		`{"missing":{"merge":["a",{"if":[true,["b"],[]]}]}}`:           {{Name: "a"}, {Name: "b"}},
		`{"reduce":[{"var":"a"},{"!":{"var":"current"}},{"var":"b"}]}`: {{Path: ".reduce[0]", Name: "a"}, {Path: ".reduce[2]", Name: "b"}},
	} {
		if diff := cmp.Diff(want, parse(t, rule).Vars()); diff != "" {
			t.Errorf("%s: %s", rule, diff)
		}
	}
}
