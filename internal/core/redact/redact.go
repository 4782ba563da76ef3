// Package redact removes sensitive values from a tool's result before policy,
// agent or ledger sees it. All other bytes pass unchanged.
package redact

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// secretName is the name under which credentials are redacted.
const secretName = "secret"

var builtins = map[string]finder{"credit_card": findCards, "pan": findPANs}

// Builtins lists the names of the built-in detectors.
func Builtins() []string { return slices.Sorted(maps.Keys(builtins)) }

// Redactor applies a set of redactions. It is safe for concurrent use.
type Redactor struct {
	detectors []detector
	paths     []path
	// quotedSecrets hold a quotation mark, so can span the tokens of a JSON text.
	quotedSecrets []string
	markers       []string
	secrets       []string
	// secretsOnly redacts only the credentials. It is nil if there are none.
	secretsOnly *Redactor
}

// path is what is left to follow of a redaction's path.
type path struct {
	name  string
	steps []string
}

// Check reports what is wrong with a redaction.
func Check(rule spec.Redaction) error { return new(Redactor).add(rule) }

// New prepares redactions, and the removal of credentials that an upstream might echo.
func New(rules []spec.Redaction, secrets []string) (*Redactor, error) {
	r := &Redactor{}
	for _, secret := range slices.Concat(secrets, secretParts(secrets)) {
		if secret = strings.TrimSpace(secret); secret == "" || slices.Contains(r.secrets, secret) {
			continue
		}
		r.secrets = append(r.secrets, secret)
		r.detectors = append(r.detectors, detector{secretName, secretFinder(secret)})
		r.markers = append(r.markers, marker(secretName))
		if strings.Contains(secret, `"`) {
			r.quotedSecrets = append(r.quotedSecrets, secret)
		}
	}
	if len(r.secrets) > 0 {
		r.secretsOnly = new(*r)
	}
	for _, rule := range rules {
		if err := r.add(rule); err != nil {
			return nil, fmt.Errorf("redaction %q: %w", rule.Name, err)
		}
	}
	return r, nil
}

func (r *Redactor) add(rule spec.Redaction) error {
	kinds := slices.DeleteFunc([]bool{rule.Detector != "", rule.Pattern != "", len(rule.Paths) > 0, rule.Unenforced},
		func(set bool) bool { return !set })
	switch {
	case rule.Name == "":
		return errors.New("needs a name")
	case len(kinds) != 1:
		return errors.New("set exactly one of detector, pattern, paths and unenforced")
	case rule.Detector != "":
		find, ok := builtins[rule.Detector]
		if !ok {
			return fmt.Errorf("unknown detector %q; use one of: %s", rule.Detector, strings.Join(Builtins(), ", "))
		}
		r.detectors = append(r.detectors, detector{rule.Name, find})
	case rule.Pattern != "":
		pattern, err := regexp.Compile(rule.Pattern)
		if err != nil {
			return fmt.Errorf("pattern is not an RE2 expression: %w", err)
		}
		if pattern.MatchString("") {
			return errors.New("pattern matches empty text; make it need at least one character")
		}
		r.detectors = append(r.detectors, detector{rule.Name, patternFinder(pattern)})
	}
	for _, written := range rule.Paths {
		rest, rooted := strings.CutPrefix(written, "result.")
		steps := strings.Split(rest, ".")
		if !rooted || slices.ContainsFunc(steps, isBadStep) {
			return fmt.Errorf(`path %q must be "result." and then fields, indexes or "*" joined by dots, such as result.cards.*.number`,
				written)
		}
		r.paths = append(r.paths, path{rule.Name, steps})
	}
	r.markers = append(r.markers, marker(rule.Name))
	return nil
}

// isBadStep catches other path languages, whose steps would silently match nothing.
func isBadStep(step string) bool {
	return step == "" || step != "*" && strings.ContainsAny(step, "*[]")
}

// Result redacts a result's value, content and problem, and then searches them again to check that the redaction held. On
// an error it returns the result without those three, and the error quotes none of them.
func (r *Redactor) Result(result spec.Result) (spec.Result, error) {
	if len(r.detectors) == 0 && len(r.paths) == 0 {
		return result, nil
	}
	if result.Listing != nil && r.secretsOnly != nil {
		result.Listing = r.toolListing(*result.Listing)
	}
	first := newPass(r)
	redacted, err := first.result(result)
	if err == nil && len(first.counts) > 0 {
		err = first.verify(redacted)
	}
	if err != nil {
		result.DropBody()
		result.Problem = nil
		return result, err
	}
	if len(first.counts) > 0 {
		for name, count := range result.Redacted {
			first.counts[name] += count
		}
		redacted.Redacted = first.counts
	}
	return redacted, nil
}

// pass is one scan of one result.
type pass struct {
	*Redactor
	counts map[string]int
	// removed holds what paths took out of the value, to find it again in the content.
	removed *literals
	// cleanKeys holds some keys of objects in which the detectors find nothing.
	cleanKeys map[string]bool
	// redacted is what this pass made of the result's value.
	redacted redactedValue
	// checking says that the markers in the text are Writ's own.
	checking    bool
	markerBytes int
	err         error
}

type redactedValue struct{ before, after []byte }

func (v redactedValue) isComposite() bool {
	return len(v.before) > 0 && (v.before[0] == '{' || v.before[0] == '[')
}

func newPass(r *Redactor) *pass {
	return &pass{Redactor: r, counts: map[string]int{}, removed: newLiterals(), cleanKeys: map[string]bool{}}
}

func (p *pass) result(result spec.Result) (spec.Result, error) {
	for _, part := range [][]byte{result.Value, result.Content, result.Meta, result.Headers} {
		// canon's own message would name keys, which may be what has to be removed.
		if len(part) > 0 && canon.Check(part) != nil {
			return result, errors.New("the result is not JSON that can be read in only one way")
		}
	}
	value := result.Value
	if len(value) > 0 {
		result.Value = p.json(value, scope{paths: p.paths})
	}
	p.redacted = redactedValue{before: value, after: result.Value}
	// The content usually repeats the value, and what it repeats counts once.
	inValue := p.counts
	p.counts = map[string]int{}
	if len(result.Content) > 0 {
		result.Content, result.Value = p.contentAndValue(result, value)
	}
	for name, count := range inValue {
		p.counts[name] = max(p.counts[name], count)
	}
	if len(result.Meta) > 0 {
		// It may hold a copy of the value, or of parts of it.
		result.Meta = p.json(result.Meta, scope{paths: p.paths, literals: true})
	}
	if len(result.Headers) > 0 {
		result.Headers = p.json(result.Headers, scope{literals: true})
	}
	if result.Problem != nil {
		problem := *result.Problem
		problem.Message = p.message(problem.Message)
		problem.Fix = p.message(problem.Fix)
		result.Problem = &problem
	}
	return result, errors.Join(p.err, p.removed.err())
}

func (p *pass) verify(redacted spec.Result) error {
	second := newPass(p.Redactor)
	second.checking, second.removed = true, p.removed
	if _, err := second.result(redacted); err != nil {
		return fmt.Errorf("the redaction did not hold: %w", err)
	}
	if len(second.counts) > 0 {
		return fmt.Errorf("the redaction did not hold: %q still matches", slices.Sorted(maps.Keys(second.counts)))
	}
	return nil
}

// maxMarkerBytes keeps many short matches from multiplying a result's size.
const maxMarkerBytes = 16 << 20

// mark counts a removal, and returns what stands in its place.
func (p *pass) mark(name string) string {
	text := marker(name)
	if p.markerBytes += len(text); p.markerBytes > maxMarkerBytes {
		if p.err == nil {
			p.err = fmt.Errorf("redaction %q takes the replacement text past the limit of %d MiB", name, maxMarkerBytes>>20)
		}
		return ""
	}
	p.counts[name]++
	return text
}
