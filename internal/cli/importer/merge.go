package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
)

// absent stands for a member that a value does not have, which is not the same as null.
type absent struct{}

func same(a, b any) bool {
	if a == (absent{}) || b == (absent{}) {
		return a == (absent{}) && b == (absent{})
	}
	left, errLeft := canon.Marshal(a)
	right, errRight := canon.Marshal(b)
	return errLeft == nil && errRight == nil && bytes.Equal(left, right)
}

func valueOf(node *yaml.Node) any {
	if node == nil {
		return absent{}
	}
	value, _ := manifest.Tree(node) // Every document has been through manifest.Read.
	return value
}

// merger carries the difference between two imports into the user's YAML.
type merger struct {
	// applied and conflicts say what it changed, and where the user had changed the same thing.
	applied, conflicts []string
}

// merge returns what becomes of the user's node, given what was generated last time and what is now. Nil is no node.
func (m *merger) merge(path string, base any, next, user *yaml.Node) *yaml.Node {
	nextValue, userValue := valueOf(next), valueOf(user)
	if same(base, nextValue) || same(userValue, nextValue) {
		return user
	}
	if next != nil && user != nil && m.mergeMembers(path, base, next, user) {
		return user
	}
	edited := !same(base, userValue)
	switch {
	case next == nil:
		if m.applied = append(m.applied, "- "+path); edited {
			m.conflicts = append(m.conflicts, fmt.Sprintf("%s is gone from the source, and with it your %s", path, brief(userValue)))
		}
	case edited:
		m.conflicts = append(m.conflicts, fmt.Sprintf("%s stays as you edited it; the source now gives %s", path, brief(nextValue)))
		return user
	case user == nil:
		m.applied = append(m.applied, fmt.Sprintf("+ %s: %s", path, brief(nextValue)))
	default:
		m.applied = append(m.applied, fmt.Sprintf("~ %s: %s -> %s", path, brief(base), brief(nextValue)))
		next.HeadComment, next.LineComment, next.FootComment, next.Anchor = user.HeadComment, user.LineComment, user.FootComment, user.Anchor
	}
	return next
}

func brief(value any) string {
	const longest = 160
	text, _ := canon.Marshal(value)
	if runes := []rune(string(text)); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return string(text)
}

// member is an entry of a mapping, or an item of a list whose items can be told apart.
type member struct {
	name       string
	key, value *yaml.Node
}

// mergeMembers reports false if the three cannot be compared member by member.
func (m *merger) mergeMembers(path string, base any, next, user *yaml.Node) bool {
	baseMembers, baseOK := baseMembersOf(base, next.Kind)
	nextMembers, nextOK := membersOf(next)
	userMembers, userOK := membersOf(user)
	if next.Kind != user.Kind || !baseOK || !nextOK || !userOK {
		return false
	}
	pending := map[string]*yaml.Node{}
	for _, entry := range nextMembers {
		pending[entry.name] = entry.value
	}
	var content []*yaml.Node
	visit := func(entry member, user *yaml.Node) {
		last, had := baseMembers[entry.name]
		if !had {
			last = absent{}
		}
		merged := m.merge(strings.TrimPrefix(path+"."+entry.name, "."), last, pending[entry.name], user)
		if delete(pending, entry.name); merged != nil && entry.key != nil {
			content = append(content, entry.key)
		}
		if merged != nil {
			content = append(content, merged)
		}
	}
	for _, entry := range userMembers {
		visit(entry, entry.value)
	}
	for _, entry := range nextMembers {
		if pending[entry.name] != nil {
			visit(entry, nil)
		}
	}
	user.Content = content
	return true
}

func membersOf(node *yaml.Node) ([]member, bool) {
	var members []member
	if node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			members = append(members, member{pair[0].Value, pair[0], pair[1]})
		}
		return members, true
	}
	if _, ok := baseMembersOf(valueOf(node), yaml.SequenceNode); !ok || node.Kind != yaml.SequenceNode {
		return nil, false
	}
	for _, item := range node.Content {
		members = append(members, member{name: itemName(valueOf(item)), value: item})
	}
	return members, true
}

func baseMembersOf(base any, kind yaml.Kind) (map[string]any, bool) {
	switch base := base.(type) {
	case absent:
		return nil, true
	case map[string]any:
		return base, kind == yaml.MappingNode
	case []any:
		members := map[string]any{}
		for _, item := range base {
			members[itemName(item)] = item
		}
		_, unnamed := members[""]
		return members, kind == yaml.SequenceNode && !unnamed && len(members) == len(base)
	}
	return nil, false
}

// itemName returns what tells an item from the others of its list, or nothing.
func itemName(item any) string {
	switch item := item.(type) {
	case string:
		return item
	case map[string]any:
		for _, key := range []string{"permission_id", "adapter_id", "bundle_id", "rule_id", "gate_id", "decision_key", "capability", "name"} {
			if name, ok := item[key].(string); ok {
				return name
			}
		}
	}
	return ""
}

// update merges a newly generated document into the user's, and reports whether that changed.
func (m *merger) update(base json.RawMessage, next, user *document) (bool, error) {
	last, err := canon.Decode(base)
	if err != nil {
		return false, fmt.Errorf("%s is damaged (%w); restore it", lockFile, err)
	}
	m.merge("", last, find(next.node), find(user.node))
	if len(m.applied) == 0 {
		return false, nil
	}
	return true, user.reformat()
}

// editsOf says how the user's document differs from what was generated, but for the version that import raises.
func editsOf(base json.RawMessage, user *document) ([]string, error) {
	generated, err := manifest.Node(base)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it", lockFile, err)
	}
	var m merger
	m.merge("", valueOf(find(generated)), find(user.node), find(generated))
	return slices.DeleteFunc(m.applied, func(edit string) bool {
		return strings.HasPrefix(edit, "~ spec.version:") || strings.HasPrefix(edit, "~ metadata.name:")
	}), nil
}
