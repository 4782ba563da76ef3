package rego

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/ast"
)

func compile(t testing.TB, rules string) *Program {
	t.Helper()
	program, problems := Compile(map[string]string{"a.rego": "package writ\n" + rules})
	if len(problems) > 0 {
		t.Fatalf("%s: %v", rules, problems)
	}
	return program
}

const denyIf = `deny contains {"rule": "R"} if `

func TestProblems(t *testing.T) {
	for rule, want := range map[string]string{
		denyIf + `http.send({"method": "GET", "url": "http://127.0.0.1:1"})`: "http.send is not allowed: it uses the network",
		denyIf + `time.now_ns() > 0`:                                         "read input.now_ns",
		denyIf + `rand.intn("a", 2) == 1`:                                    "chance",
		denyIf + `opa.runtime().env.HOME`:                                    "opa.runtime is not allowed",
		denyIf + `crypto.x509.parse_certificates("")`:                        "clock",
		denyIf + `print(input.args)`:                                         "print is not allowed",
		denyIf + `$"{uuid.rfc4122("a")}" == ""`:                              "uuid.rfc4122 is not allowed",
		denyIf + `net.cidr_expand("::/0")`:                                   "bounded",
		denyIf + `{ lower("a") with lower as trace }`:                        "trace",
		denyIf + `nope(1)`:                                                   "undefined function nope",
		denyIf + `input.arg.amount > 1`:                                      `input has no field "arg"`,
		denyIf + `{ every x in input.arg { x } }`:                            `input has no field "arg"`,
		denyIf + `object.get(input, ["arg", "a"], true)`:                     `input has no field "arg"`,
		denyIf + `object.get({}, "a", input.arg)`:                            `input has no field "arg"`,
		denyIf + `{ whole := input; whole.arg }`:                             "without naming a field",
		denyIf + `input[input.intent]`:                                       "without naming a field",
		denyIf + `data.limits.max > 1`:                                       "does not exist",
		denyIf + `data.writ.nope`:                                            "does not exist",
		denyIf + `input.args.n > 1e500`:                                      "exceeds the limit",
		denyIf + `x > 1`:                                                     "unsafe",
		denyIf + `1 +* 2`:                                                    "unexpected",
		`default allow := false`:                                             "can only tighten",
		`deny if input.args.a`:                                               "must be a set of objects",
		`deny[x] if x := "a"`:                                                "must be a set of objects",
		`deny contains m if m := sprintf("%v", [1])`:                         "must be an object",
		`deny contains {"message": "m"}`:                                     `needs the field "rule"`,
		`deny contains {"rule": ""}`:                                         `empty "rule"`,
		`deny contains {"rule": 1}`:                                          `needs a string for "rule"`,
		`deny contains {"rule": "R", "msg": "m"}`:                            `unknown field "msg"`,
		`gate contains {"rule": "R"}`:                                        `needs the field "name"`,
		`gate contains {"rule": "R", "name": input.intent}`:                  "must be written out",
		`guardrail contains input.args`:                                      "must be an object",
		`gates contains {"rule": "R", "name": "G"}`:                          "nothing reads gates",
	} {
		program, problems := Compile(map[string]string{"a.rego": "package writ\n\n" + rule})
		if len(problems) != 1 || problems[0].File != "a.rego" || problems[0].Line != 3 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %v, want one problem on line 3 with %q", rule, problems, want)
		}
		if _, err := program.Eval(t.Context(), Input{}); err == nil {
			t.Errorf("%s: it can be evaluated", rule)
		}
	}
}

func TestEveryModuleIsReported(t *testing.T) {
	program, problems := Compile(map[string]string{
		"a.rego": "",
		"b.rego": "package authz\nallow := true",
		"c.rego": "package writ\nimport input.contxt\n" + `gate contains {"rule": "R", "name": "G"}`,
	})
	var got []Problem
	for _, problem := range problems {
		got = append(got, Problem{File: problem.File, Line: problem.Line})
	}
	want := []Problem{{File: "a.rego", Line: 1}, {File: "b.rego", Line: 1}, {File: "b.rego", Line: 2}, {File: "c.rego", Line: 2}}
	if !cmp.Equal(got, want) || len(program.Gates()) != 1 {
		t.Errorf("got %v and the gates %v", problems, program.Gates())
	}
	if _, problems := Compile(map[string]string{"a.rego": "package writ\nviolation contains 1"}); len(problems) != 1 {
		t.Errorf("modules with no effect: %v", problems)
	}
	if program, problems := Compile(nil); program != nil || problems != nil {
		t.Errorf("no modules gave %v, %v", program, problems)
	}
}

func TestMentions(t *testing.T) {
	program, problems := Compile(map[string]string{
		"a.rego": "\ufeff" + strings.ReplaceAll(`package writ
			import input.context as imported
			gate contains {"rule": "A", "name": "finance"} if { input.context.a; imported.b; shared.c }
			guardrail contains found if {
				local := input.context
				local["d"] == object.get(input.context, "e", 0) + object.get(local, ["f", "inner"], 0)
				found := {"rule": "B", "name": "fraud"}
			}
			deny contains local if { some local in reasons; local.rule }`, "\n", "\r\n"),
		"b.rego": `package writ
			shared := input.context
			reasons contains {"rule": "C"}`,
	})
	got := []any{problems, program.Gates(), program.Guardrails(), program.ContextKeys()}
	want := []any{[]Problem(nil), []Mention{{"a.rego", 3, "finance"}}, []Mention{{"a.rego", 4, "fraud"}}, strings.Fields("a b c d e f")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAllowedBuiltinsAreRepeatableAndDocumented(t *testing.T) {
	page := readManual(t)
	for _, name := range allowed {
		builtin := ast.BuiltinMap[name]
		if builtin == nil || builtin.Nondeterministic {
			t.Errorf("%s is unknown to OPA, or not repeatable", name)
		} else if builtin.Infix == "" && !strings.HasPrefix(name, "internal.") && !strings.Contains(page, "`"+name+"`") {
			t.Errorf("the manual does not list %s", name)
		}
	}
}

func TestTheManualsExampleCompiles(t *testing.T) {
	example := regexp.MustCompile("(?s)```rego\npackage writ(.*?)```").FindStringSubmatch(readManual(t))
	if program := compile(t, example[1]); len(program.Gates()) != 1 {
		t.Errorf("the gates are %v", program.Gates())
	}
}

func readManual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/guides/rego.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}
