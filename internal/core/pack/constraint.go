package pack

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Constraint limits one argument.
type Constraint struct {
	// Rule is the permission or rule that holds the constraint.
	Rule     string
	Argument string
	// UnlessApproved is the gate whose approval lifts the constraint, if any.
	UnlessApproved string

	required bool
	min, max *bound
	pattern  *regexp.Regexp
	// enum holds the permitted values as canonical JSON.
	enum []string
}

type bound struct {
	text  json.Number
	value *big.Rat
}

// Value returns the constrained argument, which may be a path into nested ones.
func (c Constraint) Value(args map[string]any) (any, bool) {
	if value, ok := args[c.Argument]; ok {
		return value, true
	}
	return canon.Get(args, c.fields())
}

func (c Constraint) fields() []string { return strings.Split(c.Argument, ".") }

// fits reports whether a schema could have the constrained argument.
func (c Constraint) fits(input *Schema) bool {
	return input.Declares(c.Argument) || input.MayHave(c.fields())
}

// Violation says how the arguments break the constraint, or returns "".
func (c Constraint) Violation(args map[string]any) string {
	value, present := c.Value(args)
	if c.required && (value == nil || value == "") {
		return "is required"
	}
	if !present {
		return ""
	}
	if violation := c.rangeViolation(value); violation != "" {
		return violation
	}
	if text, ok := value.(string); c.pattern != nil && (!ok || !c.pattern.MatchString(text)) {
		return fmt.Sprintf("must be text that matches %s", c.pattern)
	}
	if c.enum != nil {
		if encoded, err := canon.Marshal(value); err != nil || !slices.Contains(c.enum, string(encoded)) {
			return "must be one of " + strings.Join(c.enum, ", ")
		}
	}
	return ""
}

func (c Constraint) rangeViolation(value any) string {
	if c.min == nil && c.max == nil {
		return ""
	}
	number := parseBound(value)
	switch {
	case number == nil:
		return "must be a number"
	case c.min != nil && number.value.Cmp(c.min.value) < 0:
		return fmt.Sprintf("is %s, below the minimum of %s", number.text, c.min.text)
	case c.max != nil && number.value.Cmp(c.max.value) > 0:
		return fmt.Sprintf("is %s, above the maximum of %s", number.text, c.max.text)
	}
	return ""
}

func parseBound(value any) *bound {
	text, ok := value.(json.Number)
	if !ok {
		return nil
	}
	exact, err := canon.Rat(text)
	if err != nil {
		return nil
	}
	return &bound{text, exact}
}

// constraints prepares the arg_constraints of a permission or rule that names ownGate.
func (l *loader) constraints(path string, raw json.RawMessage, rule, ownGate string) []Constraint {
	decoded, _ := canon.Decode(raw)
	arguments, _ := decoded.(map[string]any)
	var constraints []Constraint
	for _, argument := range slices.Sorted(maps.Keys(arguments)) {
		at := path + "." + argument
		terms, ok := arguments[argument].(map[string]any)
		if !ok {
			l.Gaps.Addf(at, "nothing would check this; write an object of %s", constraintTerms)
		}
		constraint := Constraint{Rule: rule, Argument: argument}
		for _, term := range slices.Sorted(maps.Keys(terms)) {
			l.constraintTerm(&constraint, at+"."+term, term, terms[term], ownGate)
		}
		if constraint.min != nil && constraint.max != nil && constraint.min.value.Cmp(constraint.max.value) > 0 {
			l.faults.Addf(at, "min is above max, so no value could pass")
		}
		constraints = append(constraints, constraint)
	}
	return constraints
}

const constraintTerms = "min, max, enum, required, pattern and unless_approved"

func (l *loader) constraintTerm(c *Constraint, path, term string, value any, ownGate string) {
	var ok bool
	var want string
	switch term {
	case "min":
		c.min = parseBound(value)
		ok, want = c.min != nil, "a number"
	case "max":
		c.max = parseBound(value)
		ok, want = c.max != nil, "a number"
	case "required":
		c.required, ok = value.(bool)
		want = "true or false"
	case "enum":
		values, _ := value.([]any)
		for _, value := range values {
			encoded, _ := canon.Marshal(value)
			c.enum = append(c.enum, string(encoded))
		}
		ok, want = len(values) > 0, "a list of at least one value"
	case "pattern":
		text, isText := value.(string)
		c.pattern, _ = regexp.Compile(text)
		ok, want = isText && c.pattern != nil, "an RE2 regular expression"
	case "unless_approved":
		c.UnlessApproved, _ = value.(string)
		l.checkGate(path, c.UnlessApproved)
		if value == true {
			c.UnlessApproved = ownGate
		}
		ok, want = c.UnlessApproved != "" || value == false, "a gate id, or true beside requires_approval_gate"
	default:
		l.Gaps.Addf(path, "nothing would check this; the constraints are %s", constraintTerms)
		l.unknownTerms = append(l.unknownTerms, l.Gaps[len(l.Gaps)-1])
		return
	}
	if !ok {
		l.faults.Addf(path, "must be %s", want)
	}
}
