// Package importer turns an MCP server's tools or an OpenAPI document into a
// directory of Writ's resources, and brings that directory up to date later.
package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

const (
	maxTools       = 512
	maxToolName    = 64
	maxDescription = 16384
	// With more, a Capability would not fit in the annotation that kubectl apply keeps.
	maxSchemaBytes = pack.ClientSideApplyBytes
)

var errSchemaSize = fmt.Errorf("its schemas hold more than the limit of %d KiB", maxSchemaBytes>>10)

// Source is where tools come from.
type Source interface {
	// adapterType is the source's type in a pack's tooling layer.
	adapterType() string
	listings() []listing
	// define fills in a tool's description, schemas, operation and connection, or says why Writ cannot call it.
	define(t *tool, s Settings) error
}

// listing is the part of a tool that is cheap to read. It is enough to name and filter the tool.
type listing struct {
	// key is the MCP tool's name, or the operation's method and path.
	key   string
	title string
	// labels are what filters match, besides the tool's name.
	labels []string
	// safe is set if the protocol makes it a read. hinted is set if only the server claims so.
	safe, hinted bool
	// idempotent is set if the server claims that repeating a call has no further effect.
	idempotent bool
}

// tool is a listed tool, and the Capability that is built from it.
type tool struct {
	listing
	spec.Capability
	name     string
	declared declaration
	notes    []string
	hints    map[hint][]string
	// used lists the values of --fixed and --slashes that apply to the tool.
	used   []string
	loaded *pack.Capability
	// lastImport is the Capability that the last import generated, if it did.
	lastImport json.RawMessage
}

// declaration is what --read or --write said of a tool.
type declaration string

const (
	declaredRead  declaration = "read"
	declaredWrite declaration = "write"
)

func (t *tool) isRead() bool {
	return t.declared == declaredRead || (t.safe && t.declared != declaredWrite)
}

func (t *tool) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (t *tool) describe(text string) {
	if runes := []rune(text); len(runes) > maxDescription {
		text = string(runes[:maxDescription])
		t.notef("its description is cut to %d characters", maxDescription)
	}
	t.Description = text
}

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// nameTools gives each listing a name that model APIs accept, and that is unique
// even as an object name. A tool keeps the name it had, whatever has been added since.
func nameTools(listings []listing, known map[string]lockedTool) []*tool {
	byKey := map[string]string{}
	for name, locked := range known {
		if locked.Base != nil {
			byKey[locked.Key] = name
		}
	}
	tools, taken := make([]*tool, len(listings)), map[string]bool{"": true}
	claim := func(t *tool, name string) {
		if t.name == "" && !taken[manifest.ObjectName(name)] && len(name) <= maxToolName {
			t.name, taken[manifest.ObjectName(name)] = name, true
		}
	}
	for i, o := range listings {
		tools[i] = &tool{listing: o}
		claim(tools[i], byKey[o.key])
	}
	slices.SortFunc(tools, func(a, b *tool) int { return cmp.Compare(a.key, b.key) })
	for _, t := range tools {
		if !notInToolName.MatchString(t.title) {
			claim(t, t.title)
		}
	}
	for _, t := range tools {
		name := strings.Trim(notInToolName.ReplaceAllString(t.title, "_"), "_")
		claim(t, name)
		for digest := canon.DigestText(t.key); t.name == ""; digest = canon.DigestText(digest) {
			suffix := "_" + digest[len(digest)-8:]
			claim(t, cmp.Or(name[:min(len(name), maxToolName-len(suffix))], "tool")+suffix)
		}
		t.lastImport = known[t.name].Base
		// A new operation that reuses a name must not inherit --read from the old one.
		if locked := known[t.name]; (locked.Base != nil && locked.Key == t.key) || locked.Declared == declaredWrite {
			t.declared = locked.Declared
		}
	}
	slices.SortFunc(tools, func(a, b *tool) int { return cmp.Compare(a.name, b.name) })
	return tools
}

// declare records --read or --write. They take no patterns, which a server could name a write to match.
func declare(tools []*tool, names []string, as declaration) error {
	for _, name := range names {
		i := slices.IndexFunc(tools, func(t *tool) bool { return t.name == strings.TrimSpace(name) })
		if i < 0 {
			i = slices.IndexFunc(tools, func(t *tool) bool { return t.key == name })
		}
		if i < 0 {
			return fmt.Errorf("--%s: there is no tool %q; give each name in full", as, name)
		}
		tools[i].declared = as
	}
	return nil
}

// globs returns the regular expression for patterns in which * stands for any text.
func globs(patterns []string) string {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*")
	}
	return "^(?:" + strings.Join(quoted, "|") + ")$"
}

// matcher reports whether any of the patterns, in which * stands for any text, matches a tool.
func matcher(patterns []string) func(*tool) bool {
	expression := regexp.MustCompile("(?s)" + globs(patterns))
	return func(t *tool) bool {
		return len(patterns) > 0 && (expression.MatchString(t.name) || slices.ContainsFunc(t.labels, expression.MatchString))
	}
}

// chooseTools defines the tools that the settings ask for, and reports those that Writ cannot call.
func (p *Plan) chooseTools(source Source, request Request) ([]*tool, error) {
	all := p.nameTools(source.listings())
	if err := errors.Join(declare(all, request.Read, declaredRead), declare(all, request.Write, declaredWrite)); err != nil {
		return nil, err
	}
	rules, err := p.Settings.errorRules()
	if err == nil {
		err = checkErrorRules(rules, source.adapterType() == adapterMCP)
	}
	if err != nil {
		return nil, err
	}
	included, excluded := matcher(p.Settings.Include), matcher(p.Settings.Exclude)
	var tools []*tool
	room := maxTools - len(p.otherCapabilities())
	for _, t := range all {
		if excluded(t) || (len(p.Settings.Include) > 0 && !included(t)) {
			continue
		}
		switch err := t.load(source, p.Settings, rules); {
		case errors.Is(err, errNoURL):
			return nil, err
		case err != nil && p.last.Tools[t.name].Base != nil:
			return nil, fmt.Errorf("%s was imported before, and now cannot be: %w\nMend that, or remove the tool with --exclude %s",
				t.key, err, t.name)
		case err != nil:
			p.Skipped = append(p.Skipped, Note{t.key, err.Error()})
		case len(tools) >= room:
			return nil, fmt.Errorf("the source has %d tools, and the Release has room for %d; choose some with --include or --exclude",
				len(all), room)
		default:
			tools = append(tools, t)
		}
	}
	if len(tools) == 0 {
		lines := []string{fmt.Sprintf("there is nothing to import: of the source's %d tools, --include and --exclude leave %d",
			len(all), len(p.Skipped))}
		for _, skipped := range p.Skipped {
			lines = append(lines, skipped.About+": "+skipped.Text)
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	p.addHints(tools)
	return tools, p.Settings.checkUsed(tools)
}

func (t *tool) load(source Source, s Settings, rules []errorRule) error {
	if err := source.define(t, s); err != nil {
		return err
	}
	if len(t.InputSchema)+len(t.OutputSchema) > maxSchemaBytes {
		return errSchemaSize
	}
	t.ID, t.Version, t.Tool = s.Prefix()+"."+t.name, firstVersion, t.name
	t.Risk = spec.ActionRisk{
		Effect: "external_state", Authority: "service", Reversibility: "irreversible", Interaction: "api", DataScope: "CONFIDENTIAL",
	}
	if t.isRead() {
		t.Risk.Effect, t.Risk.Reversibility = spec.EffectNone, "read_only"
	} else {
		t.Idempotency.KeyArgument = keyArgument(t.InputSchema)
		if t.idempotent {
			t.Idempotency.Repeats = spec.RepeatsSafe
		}
	}
	t.addErrorRules(rules)
	loaded, faults := pack.LoadCapability(t.Definition)
	if faults = append(faults, pack.CheckConnection(t.Connection)...); len(faults) > 0 {
		return faults
	}
	t.loaded = loaded
	t.noteRounding()
	return nil
}

// isIdempotencyKey reports whether a header or an argument is named as an idempotency key is, such as X-Idempotency-Key.
func isIdempotencyKey(name string) bool {
	name = strings.ReplaceAll(manifest.ObjectName(name), "-", "")
	return strings.HasSuffix(name, "idempotencykey") || strings.HasSuffix(name, "idempotencytoken")
}

type objectSchema struct {
	Ref         string                     `json:"$ref"`
	Properties  map[string]json.RawMessage `json:"properties"`
	Definitions map[string]json.RawMessage `json:"$defs"`
}

// keyArgument finds an idempotency key among a tool's arguments, or at the top of its body.
func keyArgument(inputSchema json.RawMessage) string {
	// A schema of another shape has no such key.
	var input, body objectSchema
	_ = json.Unmarshal(inputSchema, &input)
	_ = json.Unmarshal(input.Properties["body"], &body)
	_ = json.Unmarshal(input.Definitions[strings.TrimPrefix(body.Ref, "#/$defs/")], &body)
	if name := keyAmong(input); name != "" {
		return name
	}
	if name := keyAmong(body); name != "" && !strings.Contains(name, ".") {
		return "body." + name
	}
	return ""
}

func keyAmong(schema objectSchema) string {
	names := slices.Sorted(maps.Keys(schema.Properties))
	if i := slices.IndexFunc(names, isIdempotencyKey); i >= 0 {
		return names[i]
	}
	return ""
}
