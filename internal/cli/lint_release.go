package cli

import (
	"cmp"
	"fmt"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/profile"
)

// versionIndex finds the packs and capabilities among the files.
type versionIndex map[versionKey][]*checked

type versionKey struct{ kind, ref string }

// version is that of a pack or capability without faults, and otherwise zero.
func (c *checked) version() spec.Version {
	switch {
	case c.pack != nil:
		return c.pack.Version
	case c.capability != nil:
		return c.capability.Version
	}
	return spec.Version{}
}

func indexVersions(all []*checked) versionIndex {
	index := versionIndex{}
	for _, c := range all {
		if version := c.version(); version.ID != "" && !c.Bare {
			key := versionKey{c.Kind, version.String()}
			index[key] = append(index[key], c)
		}
	}
	return index
}

// find returns the first object of a version that may be in the namespace of from.
func (index versionIndex) find(kind string, version spec.Version, from *checked) *checked {
	for _, c := range index[versionKey{kind, version.String()}] {
		if c.mayShareNamespace(from) {
			return c
		}
	}
	return nil
}

func (index versionIndex) warnIfTaken(c *checked) {
	if first := index.find(c.Kind, c.version(), c); first != nil && first.version() != c.version() {
		c.addf(severityWarning, "spec", "%s has other content in %s; a version means one content in a namespace, so raise one of them",
			c.version(), first)
	}
}

// findReleaseGaps says why a Release would not be Ready, as far as the files tell.
func (c *checked) findReleaseGaps(index versionIndex, all []*checked) {
	complete := true
	resolve := func(kind, path string, ref spec.Ref) *checked {
		version, _ := ref.Parse() // CheckRelease has passed it.
		found := index.find(kind, version, c)
		switch {
		case found == nil:
			complete = false
			c.addf(severityNote, path, "no valid %s %s is among the files, so the pin was not checked", kind, version)
		case version.Digest != "" && version != found.version():
			c.addf(severityWarning, path, "the digest of %s is %s; pin that, or restore its content", found, found.version().Digest)
		}
		return found
	}
	pinnedPack := resolve("ContextPack", "spec.active.pack", c.Release.Active.Pack)
	var capabilities []*pack.Capability
	connections := map[string]spec.Connection{}
	for i, ref := range c.Release.Active.Capabilities {
		if found := resolve("Capability", fmt.Sprintf("spec.active.capabilities[%d]", i), ref); found != nil {
			capabilities = append(capabilities, found.capability)
			connections[found.version().ID] = found.Capability.Connection
		}
	}
	if !complete {
		return
	}
	pin, faults := pack.NewPin(pinnedPack.pack, capabilities)
	c.addInSpec(severityWarning, faults.Under("active"))
	for _, gate := range pin.Gates() {
		c.checkGateExists(gate, all)
	}
	for _, unmet := range profile.Admit(pin, profile.Environment{Release: *c.Release, Gates: c.gatesBeside(all), Connections: connections}) {
		c.addf(severityWarning, cmp.Or(unmet.Field, "spec.active"), "%s", unmet)
	}
	for _, tool := range pin.Tools() {
		if connections[tool.ID].ActsAsUser() && c.Release.Identity == nil {
			c.addf(severityWarning, "spec.identity", "%s acts as the user, so users must be verified; set it", tool.ID)
		}
		if connections[tool.ID].ActsAsUser() && pin.Pack.MayExecute(tool.Tool) {
			c.addf(severityWarning, "spec", "%s", pack.ExchangeAndExecute(tool.ID))
		}
		if c.Release.Containment.Effective() == spec.ContainmentCredentials && tool.IsWrite() && !connections[tool.ID].HasCredential() {
			c.addf(severityWarning, "spec.containment",
				"%s is a write with no credential, so the agent could call it directly; set its connection.credential", tool.ID)
		}
	}
}

// gatesBeside returns the gates that may be in the object's namespace, with their ids filled in.
func (c *checked) gatesBeside(all []*checked) (gates []spec.Gate) {
	for _, other := range all {
		if other.Gate != nil && other.mayShareNamespace(c) {
			gate := *other.Gate
			gate.ID = cmp.Or(gate.ID, other.Name)
			gates = append(gates, gate)
		}
	}
	return gates
}

func (c *checked) checkGateExists(gate contract.ApprovalGate, all []*checked) {
	var found []*checked
	for _, other := range all {
		if other.Gate != nil && other.mayShareNamespace(c) && cmp.Or(other.Gate.ID, other.Name) == gate.GateID {
			found = append(found, other)
		}
	}
	const path = "spec.active.pack"
	switch {
	case len(found) == 0:
		c.addf(severityWarning, path, "no ApprovalGate among the files has the id %q; add one with the role %q",
			gate.GateID, gate.RequiredApproverRole)
	case len(found) > 1:
		c.addf(severityWarning, path, "%s and %s both have the id %q, so neither can approve; remove one", found[0], found[1], gate.GateID)
	case found[0].Gate.Role != gate.RequiredApproverRole:
		c.addf(severityWarning, path, "the gate %q needs the role %q, but %s has %q",
			gate.GateID, gate.RequiredApproverRole, found[0], found[0].Gate.Role)
	}
}
