package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ-dev/writ/api/spec"
)

// errorRule is one value of --errors: an answer in which the server reports an error, and what that proves.
type errorRule struct {
	spec.AnswerMatch
	notApplied bool
}

var resultField = regexp.MustCompile(`^result(\.[^.\s=!<>]+)+$`)

func parseErrorRule(text string) (rule errorRule, err error) {
	text, rule.notApplied = strings.CutPrefix(text, string(spec.NotApplied)+":")
	switch name, value, hasValue := strings.Cut(text, "="); {
	case text == "isError":
		rule.IsError = new(true)
	case name == "status" && hasValue:
		status, _ := strconv.Atoi(value)
		if status < 200 || status > 599 {
			return rule, errors.New("the status must be from 200 to 599")
		}
		rule.Status = []int32{int32(status)}
	case name == "text" && value != "":
		rule.Text = value
		_, err = regexp.Compile(value)
	case !resultField.MatchString(name) || strings.HasPrefix(value, "="):
		err = errors.New("write result.FIELD=VALUE, result.FIELD, text=REGEXP, status=CODE or isError, " +
			"after not_applied: if it proves that nothing was done")
	case hasValue:
		rule.When, err = json.Marshal(map[string][]any{"===": {map[string]string{"var": name}, scalar(value)}})
	default:
		rule.When, err = json.Marshal(map[string][]any{"!!": {map[string]string{"var": name}}})
	}
	return rule, err
}

// scalar reads a value as JSON if it is a number, a boolean, null or quoted, and otherwise as text.
func scalar(value string) any {
	if json.Valid([]byte(value)) && !strings.ContainsAny(strings.TrimSpace(value)[:1], "[{") {
		return json.RawMessage(value)
	}
	return value
}

// errorRules parses --errors. It skips empty values, which are there only to clear the list.
func (s Settings) errorRules() (rules []errorRule, err error) {
	for _, text := range s.Errors {
		if text == "" {
			continue
		}
		rule, err := parseErrorRule(text)
		if err != nil {
			return nil, fmt.Errorf("--errors %q: %w", text, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func checkErrorRules(rules []errorRule, isMCP bool) error {
	for _, rule := range rules {
		if isMCP && rule.Status != nil {
			return errors.New("--errors: status= is for an OpenAPI service; an MCP server has isError")
		}
		if !isMCP && rule.IsError != nil {
			return errors.New("--errors: isError is for an MCP server; an OpenAPI service has status=CODE")
		}
	}
	return nil
}

func (t *tool) successesWithBody() []int32 {
	statuses := plainSuccesses
	if len(t.Outcome.Applied) > 0 {
		statuses = t.Outcome.Applied[0].Status
	}
	return slices.DeleteFunc(slices.Clone(statuses), func(status int32) bool { return status == http.StatusNoContent })
}

// addErrorRules states in a tool's Capability how its server reports errors.
func (t *tool) addErrorRules(rules []errorRule) {
	for _, rule := range rules {
		// The same body under a 5xx may come from a server that failed halfway.
		if t.HTTP != nil && rule.Status == nil {
			rule.Status = t.successesWithBody()
		}
		if rule.notApplied {
			t.Outcome.NotApplied = append(t.Outcome.NotApplied, rule.AnswerMatch)
		} else {
			t.Outcome.Failed = append(t.Outcome.Failed, rule.AnswerMatch)
		}
	}
	if t.HTTP == nil || t.Outcome.NotApplied == nil {
		return
	}
	// A list that is set replaces its default.
	var refusals spec.AnswerMatch
	for status := int32(http.StatusBadRequest); status < http.StatusInternalServerError; status++ {
		stated := slices.ContainsFunc(rules, func(rule errorRule) bool { return slices.Contains(rule.Status, status) })
		if http.StatusText(int(status)) != "" && t.ProvesNotApplied(int(status)) && !stated {
			refusals.Status = append(refusals.Status, status)
		}
	}
	t.Outcome.NotApplied = append(t.Outcome.NotApplied, refusals)
}
