package jsonlogic

import (
	"encoding/json"
	"testing"
)

func TestUndecided(t *testing.T) {
	data := map[string]any{"c": map[string]any{"yes": true, "no": false}}
	for logic, want := range map[string]bool{
		`{"var":"c.x"}`:                                           true,
		`{"var":["c.x.deep", 1]}`:                                 true,
		`{"var":"c"}`:                                             true,
		`{"var":"c.xy"}`:                                          false,
		`{"missing":["c.x"]}`:                                     true,
		`{"some":[{"var":"c.x"},{"var":""}]}`:                     true,
		`{"some":[[1],{"var":"c.x"}]}`:                            false,
		`{"and":[{"var":"c.x"},{"var":"c.yes"}]}`:                 true,
		`{"and":[{"var":"c.x"},{"var":"c.no"}]}`:                  false,
		`{"!":{"or":[{"var":"c.x"},{"var":"c.no"}]}}`:             true,
		`{"!":{"or":[{"var":"c.x"},{"var":"c.yes"}]}}`:            false,
		`{">":[{"or":[{"var":"c.x"},1]},5]}`:                      true,
		`{">":[{"if":[{"var":"c.no"},{"var":"c.x"},1]},5]}`:       false,
		`{"if":[{"var":"c.no"},1,{"var":"c.yes"},{"var":"c.x"}]}`: true,
		`{"if":[{"var":"c.yes"},1,{"var":"c.x"}]}`:                false,
	} {
		expr, err := Parse(json.RawMessage(logic))
		if err != nil {
			t.Fatal(err)
		}
		if got := expr.Undecided(data, []string{"c.x"}); (len(got) > 0) != want {
			t.Errorf("%s depends on %v", logic, got)
		}
	}
}
