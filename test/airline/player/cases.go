package player

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// Conversation is the tool calls that an agent made for one customer.
type Conversation struct {
	// Task and Trial are labels, which are passed through as they are.
	Task  json.RawMessage `json:"task"`
	Trial json.RawMessage `json:"trial"`
	Steps []Step          `json:"steps"`
}

// Step is one call, with what the airline answered.
type Step struct {
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`
	Result  string          `json:"result"`
	IsError bool            `json:"is_error"`
	// Expect is "allow" or a rule. Only Score reads it, and it may be absent.
	Expect string `json:"expect"`
}

// Read reads a file that has one conversation a line.
func Read(path string) ([]Conversation, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	conversations, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return conversations, nil
}

func parse(data []byte) ([]Conversation, error) {
	var conversations []Conversation
	for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var c Conversation
		if err := json.Unmarshal(line, &c); err != nil {
			return nil, fmt.Errorf("line %d: %w; write one conversation a line, as JSON in UTF-8", i+1, err)
		}
		if c.Steps == nil {
			return nil, fmt.Errorf("line %d has no steps", i+1)
		}
		if at := slices.IndexFunc(c.Steps, func(step Step) bool { return step.Tool == "" }); at >= 0 {
			return nil, fmt.Errorf("line %d: steps[%d] names no tool", i+1, at)
		}
		conversations = append(conversations, c)
	}
	if len(conversations) == 0 {
		return nil, errors.New("it holds no conversation")
	}
	return conversations, nil
}

// The values of Line.Verdict.
const (
	Allow  = "allow"
	Refuse = "refuse"
)

// MissingEvidence is the rule of a change to a reservation that has not been seen.
const MissingEvidence = "missing evidence"

// Line is what the gateway made of one step.
type Line struct {
	Task    json.RawMessage `json:"task"`
	Trial   json.RawMessage `json:"trial"`
	Step    int             `json:"step"`
	Verdict string          `json:"verdict"`
	// Rule is empty for a call that is allowed.
	Rule string `json:"rule"`
}

// Score compares the lines that Play returned with the steps that have an expectation.
func Score(conversations []Conversation, lines []Line) (expected int, mismatches []string) {
	for _, c := range conversations {
		for i, step := range c.Steps {
			got := lines[i].Rule
			if lines[i].Verdict == Allow {
				got = Allow
			}
			if step.Expect == "" {
				continue
			}
			if expected++; !strings.EqualFold(spaced(got), spaced(step.Expect)) {
				mismatches = append(mismatches, fmt.Sprintf("task %s trial %s step %d (%q): want %q, got %q",
					c.Task, c.Trial, i, step.Tool, step.Expect, got))
			}
		}
		lines = lines[len(c.Steps):]
	}
	return expected, mismatches
}

// spaced lets MissingEvidence be written like the other rules too.
func spaced(rule string) string { return strings.ReplaceAll(rule, "_", " ") }
