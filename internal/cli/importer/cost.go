package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Cost estimates how much of a model's context the definitions of tools take, in each request that offers them.
type Cost struct {
	// Release is for all that it pins, and Source for the part of that from this import's source.
	Release, Source Share
	// Tools and Tags are the source's, largest first. Their names are patterns for --include and --exclude.
	Tools, Tags []Share
}

// Share is the cost of some tools.
type Share struct {
	Name          string
	Tools, Tokens int
}

func (s *Share) add(tokens int) { s.Tools, s.Tokens = s.Tools+1, s.Tokens+tokens }

// tokensOf counts what model APIs take of a tool. Tokenizers differ, and four bytes to a token is the usual estimate.
func tokensOf(d spec.Definition) int {
	const bytesPerToken, frame = 4, len(`{"name":"","description":"","input_schema":}`)
	var schema bytes.Buffer
	_ = json.Compact(&schema, d.InputSchema) // It fails only if there is none.
	return (frame + len(d.Tool) + len(d.Description) + schema.Len() + bytesPerToken - 1) / bytesPerToken
}

func costOf(pin *pack.Pin, imported []*tool) (cost Cost) {
	labels := map[string][]string{}
	for _, t := range imported {
		labels[t.ID] = t.labels
	}
	tags := map[string]Share{}
	for _, capability := range pin.Capabilities {
		if capability.Spec.MCP.Kind() != spec.KindTool {
			continue
		}
		tokens := tokensOf(capability.Spec)
		cost.Release.add(tokens)
		ofTool, isImported := labels[capability.Spec.ID]
		if !isImported {
			continue
		}
		cost.Source.add(tokens)
		cost.Tools = append(cost.Tools, Share{capability.Spec.Tool, 1, tokens})
		for _, label := range ofTool {
			if tag := tags[label]; strings.HasPrefix(label, "tag:") {
				tags[label] = Share{label, tag.Tools + 1, tag.Tokens + tokens}
			}
		}
	}
	for _, tag := range tags {
		cost.Tags = append(cost.Tags, tag)
	}
	largestFirst := func(a, b Share) int { return cmp.Or(cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(cost.Tools, largestFirst)
	slices.SortFunc(cost.Tags, largestFirst)
	return cost
}
