package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/writ-dev/writ/api/spec"
)

// SourceName is the name that --source takes.
func (s Settings) SourceName() string { return cmp.Or(s.Source, s.Name) }

// Prefix begins the ids of the source's Capabilities, and the names of its other objects. It has the Release's name,
// because another Release in the namespace may have a source of the same name.
func (s Settings) Prefix() string { return strings.TrimSuffix(s.Name+"-"+s.Source, "-") }

func (s Settings) checkSource() error {
	if s.Source != "" && len(validation.IsDNS1035Label(s.Name+"-"+s.Source)) > 0 {
		return fmt.Errorf("--source: %q cannot be part of a name; use lower-case letters, digits and -, and at most 62 with --name",
			s.Source)
	}
	return nil
}

// withRelease returns the settings with those that all sources share taken from others.
func (s Settings) withRelease(others Settings) Settings {
	s.Name, s.Approvers, s.ApproverGroups, s.ServiceAccount = others.Name, others.Approvers, others.ApproverGroups, others.ServiceAccount
	s.Containment, s.AllowedHosts = others.Containment, others.AllowedHosts
	return s
}

func (p *Plan) isFirstSource() bool { return p.First || p.stored.Settings.Source == p.Settings.Source }

// fileName returns where the source's new objects of one sort go.
func (p *Plan) fileName(sort string) string {
	if p.isFirstSource() {
		return sort + ".yaml"
	}
	return sort + "-" + p.Settings.SourceName() + ".yaml"
}

func (p *Plan) otherSources() []lockedSource {
	return slices.DeleteFunc(p.stored.sources(), func(s lockedSource) bool { return s.Settings.Source == p.Settings.Source })
}

// otherCapabilities returns those of the other sources, as they were generated.
func (p *Plan) otherCapabilities() (all []spec.Capability) {
	for _, source := range p.otherSources() {
		all = slices.AppendSeq(all, maps.Values(source.capabilities()))
	}
	return all
}

// capabilities returns those that were generated and are not gone, by the key of their listing.
func (s lockedSource) capabilities() map[string]spec.Capability {
	byKey := map[string]spec.Capability{}
	for _, locked := range s.Tools {
		if capability, ok := locked.capability(); ok {
			byKey[locked.Key] = capability
		}
	}
	return byKey
}

// takenNames returns the tool names that are not this source's to use. They include those of tools that are gone,
// since rules may still name them, and they may come back.
func (p *Plan) takenNames() map[string]bool {
	taken := map[string]bool{}
	for _, source := range p.otherSources() {
		for name := range source.Tools {
			taken[name] = true
		}
	}
	for _, d := range p.index {
		if c := d.object.Capability; c != nil && !strings.HasPrefix(c.ID, p.Settings.Prefix()+".") {
			taken[c.Tool] = true
		}
	}
	return taken
}

// nameTools puts the source's name before a new tool's if that is taken. A tool that has a name keeps it.
func (p *Plan) nameTools(listings []listing) []*tool {
	taken, wanted := p.takenNames(), map[string]string{}
	listings = slices.Clone(listings)
	for {
		tools := nameTools(listings, p.last.Tools)
		clashes := map[string]string{}
		for _, t := range tools {
			if locked := p.last.Tools[t.name]; taken[t.name] && (locked.Base == nil || locked.Key != t.key) {
				clashes[t.key], wanted[t.key] = t.name, cmp.Or(wanted[t.key], t.name)
			} else if name := wanted[t.key]; name != "" {
				t.notef("another source has a tool %s, so the agent and your rules know this one by this name", name)
			}
		}
		if len(clashes) == 0 {
			return tools
		}
		for i, l := range listings {
			if name, clashing := clashes[l.key]; clashing {
				// Filters go on matching the name that the source gives.
				listings[i].title, listings[i].labels = p.Settings.SourceName()+"_"+name, append(slices.Clone(l.labels), name)
			}
		}
	}
}
