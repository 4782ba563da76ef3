package authorize

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

// violationBytes is what validation keeps for one value that breaks a schema. Every value of a list may break it.
const violationBytes = 256

// repeatingKeywords are those by which a schema checks any number of values. A property of such a name matches too.
var repeatingKeywords = regexp.MustCompile(`"(items|contains|propertyNames|(additional|pattern|unevaluated)(Items|Properties))"\s*:\s*\{`)

// ArgumentsCost estimates the memory that checking a JSON request takes, besides its text: it is decoded, validated, and given to Rego.
func ArgumentsCost(request []byte) int64 {
	size := canon.Measure(request)
	return 2*size.Bytes + size.Values*violationBytes
}

// ResultCost estimates the memory that Examine takes, besides the result's text.
func ResultCost(tool *pack.Pinned, value json.RawMessage, resolved bool) int64 {
	if !decodesResult(tool, value, resolved) {
		return 0
	}
	size := canon.Measure(value)
	const fewValues = 1000
	if size.Values > fewValues && repeatingKeywords.Match(tool.Capability.Spec.OutputSchema) {
		return size.Bytes + size.Values*violationBytes
	}
	return size.Bytes
}

// EvidenceCost estimates the memory that Decide takes for the evidence whose content is loaded, besides its text.
func EvidenceCost(p *pack.Pack, evidence []Evidence) (cost int64) {
	// One result is decoded for each name.
	largest := map[string]int64{}
	for _, e := range evidence {
		largest[e.Name] = max(largest[e.Name], canon.Measure(e.Content).Bytes)
	}
	for _, decoded := range largest {
		cost += decoded
	}
	if len(p.Spec.Rego) > 0 {
		return 2 * cost
	}
	return cost
}

// Oversized drops the body of a result that would take too much memory to examine. Its status still counts.
func Oversized(result spec.Result) spec.Result {
	result.DropBody()
	result.Problem = &spec.Reason{
		Code: "result_too_large", Fix: "Ask for less.",
		Message: "The answer holds too many values to be checked within the manager's memory limit.",
	}
	return result
}

// decodesResult is false for an object or a list that no rule reads. Decoding one takes many times its size.
func decodesResult(tool *pack.Pinned, value json.RawMessage, resolved bool) bool {
	if !bytes.HasPrefix(value, []byte("{")) && !bytes.HasPrefix(value, []byte("[")) {
		return true
	}
	capability, binding := tool.Capability, tool.Binding
	matches := slices.Concat(capability.Applied, capability.NotApplied, capability.Failed, capability.Partial)
	return resolved || capability.Output != nil || len(binding.Evidence) > 0 || tool.Policy.ChecksResult() ||
		slices.ContainsFunc(binding.Subjects, func(subject pack.Named) bool { return subject.Root == pack.RootResult }) ||
		slices.ContainsFunc(matches, func(match pack.AnswerMatch) bool { return match.When != nil })
}
