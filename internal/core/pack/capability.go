package pack

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/jsonlogic"
	"github.com/writ-dev/writ/internal/core/uri"
)

// Capability is a definition without faults, prepared for evaluation.
type Capability struct {
	Spec    spec.Definition
	Version spec.Version
	// Input and Output are nil where any value fits.
	Input, Output *Schema
	// Template is nil unless the Capability reads the resources that fit a template.
	Template *uri.Template

	Applied, NotApplied, Failed, Partial []AnswerMatch
	// Query is nil unless the Capability has a status query.
	Query *StatusQuery
}

// AnswerMatch is a spec.AnswerMatch, prepared.
type AnswerMatch struct {
	Status  []int32
	IsError *bool
	When    *jsonlogic.Expr
	Text    *regexp.Regexp
}

// LoadCapability checks a definition and prepares it. With any fault, it returns them all.
func LoadCapability(d spec.Definition) (*Capability, contract.Faults) {
	// The digest ignores nulls, but those that are values in a schema take effect.
	digest, err := CapabilityDigest(d)
	if err != nil {
		return nil, contract.Faults{{Path: "inputSchema", Message: err.Error()}}
	}
	d.InputSchema, d.OutputSchema = withoutEmptyKeywords(d.InputSchema), withoutEmptyKeywords(d.OutputSchema)
	c := &Capability{Spec: d, Version: spec.Version{ID: d.ID, Version: d.Version, Digest: digest}}
	var faults contract.Faults
	checkVersion(&faults, c.Version, "id", "version")
	if !strings.Contains(strings.Trim(d.ID, "."), ".") {
		faults.Addf("id", "%q must be adapter_id.capability, as in a pack's tooling layer", d.ID)
	}
	faults = append(faults, contract.CheckRisk(d.Risk).Under("risk")...)
	if ttl := d.Risk.DecisionTTLSeconds; ttl != nil && *ttl == 0 {
		faults.Addf("risk.decision_ttl_seconds", "is 0, so no call could be sent in time; raise it or leave it out")
	}
	c.loadSchemas(&faults)
	c.checkOperation(&faults)
	c.checkIdempotency(&faults)
	c.loadRecovery(&faults)
	c.Applied = c.matches(&faults, "outcome.applied", d.Outcome.Applied)
	c.NotApplied = c.matches(&faults, "outcome.notApplied", d.Outcome.NotApplied)
	c.Failed = c.matches(&faults, "outcome.failed", d.Outcome.Failed)
	c.Partial = c.matches(&faults, "outcome.partial", d.Outcome.Partial)
	if len(faults) > 0 {
		return nil, faults
	}
	return c, nil
}

func (c *Capability) loadSchemas(faults *contract.Faults) {
	var root struct{ Type json.RawMessage }
	if json.Unmarshal(c.Spec.InputSchema, &root) != nil || string(root.Type) != `"object"` {
		faults.Addf("inputSchema", `must be a JSON Schema with "type": "object"`)
	} else {
		c.Input = compileSchema(faults, "inputSchema", c.Spec.InputSchema)
	}
	if len(c.Spec.OutputSchema) > 0 {
		c.Output = compileSchema(faults, "outputSchema", c.Spec.OutputSchema)
	}
}

func (c *Capability) checkIdempotency(faults *contract.Faults) {
	s := c.Spec.Idempotency
	checkDuration(faults, "idempotency.window", s.Window)
	if s != (spec.Idempotency{}) && !c.Spec.Risk.IsWrite() {
		faults.Addf("idempotency", "applies to writes only, and risk.effect is none; remove it")
	}
	switch s.Repeats {
	case "", spec.RepeatsUnsafe, spec.RepeatsSafe:
	case spec.RepeatsUnchecked:
		if s.Window != "" {
			faults.Addf("idempotency.window", "has no effect, since repeats is Unchecked; remove one")
		}
	default:
		faults.Addf("idempotency.repeats", "%q is not Unsafe, Safe or Unchecked", s.Repeats)
	}
	if s.KeyArgument != "" && !c.Input.MayHave(strings.Split(s.KeyArgument, ".")) {
		c.checkArgument(faults, "idempotency.keyArgument", s.KeyArgument)
	}
	if s.Header != "" {
		checkHeader(faults, "idempotency.header", s.Header)
	}
}

func (c *Capability) checkArgument(faults *contract.Faults, path, name string) {
	if !c.Input.MayHave([]string{name}) {
		faults.Addf(path, "argument %q is not among inputSchema's properties", name)
	}
}

func (c *Capability) matches(faults *contract.Faults, path string, rules []spec.AnswerMatch) []AnswerMatch {
	var matches []AnswerMatch
	for i, s := range rules {
		at := fmt.Sprintf("%s[%d]", path, i)
		match := AnswerMatch{Status: s.Status, IsError: s.IsError, When: resultLogic(faults, at+".when", s.When)}
		if s.Text != "" {
			var err error
			if match.Text, err = regexp.Compile(s.Text); err != nil {
				faults.Addf(at+".text", "%v", err)
			}
		}
		switch {
		case len(s.Status) == 0 && s.IsError == nil && len(s.When) == 0 && s.Text == "":
			faults.Addf(at, "would match every answer; set status, isError, when or text")
		case len(s.Status) > 0 && c.Spec.HTTP == nil:
			faults.Addf(at+".status", "applies to http only; for mcp use isError")
		case s.IsError != nil && c.Spec.MCP == nil:
			faults.Addf(at+".isError", "applies to mcp only; for http use status")
		}
		matches = append(matches, match)
	}
	return matches
}
