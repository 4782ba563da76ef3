package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
)

var errNoCapabilities = errors.New("its rules need the tools' Capabilities, and none is among the files")

// policyPin pins a pack that has CEL rules to the Capabilities that a Release among the files pins with it, or else to
// all those among the files that it could use. What is wrong with its rules is added to its diagnostics.
func (c *checked) policyPin(all []*checked) (*pack.Pin, contract.Faults, error) {
	capabilities, err := c.pinnedCapabilities(all)
	if err == nil && capabilities == nil {
		capabilities, err = c.usableCapabilities(all)
	}
	if err != nil {
		return nil, nil, err
	}
	pin, faults := c.pinTo(capabilities)
	return pin, faults, nil
}

// pinTo adds the faults of the pack's rules to its own diagnostics, and returns the pin's other faults.
func (c *checked) pinTo(capabilities []*pack.Capability) (*pack.Pin, contract.Faults) {
	pin, faults := pack.NewPin(c.pack, capabilities)
	c.addInSpec(severityError, pin.PolicyFaults())
	return pin, withoutPolicyFaults(pin, faults)
}

// withoutPolicyFaults leaves out the faults of a pin that only repeat those of its pack's rules.
func withoutPolicyFaults(pin *pack.Pin, faults contract.Faults) contract.Faults {
	own := pin.PolicyFaults()
	return slices.DeleteFunc(faults, func(fault contract.Fault) bool {
		return slices.ContainsFunc(own, func(other contract.Fault) bool { return strings.HasSuffix(fault.Message, "spec."+other.String()) })
	})
}

// pinsOf returns the pins of Releases among the files that name the pack.
func (c *checked) pinsOf(all []*checked) (pins []spec.Pin) {
	for _, other := range all {
		if other.Release == nil || !other.mayShareNamespace(c) {
			continue
		}
		for _, pin := range []*spec.Pin{&other.Release.Active, other.Release.Candidate} {
			if pin != nil && string(pin.Pack.WithoutDigest()) == c.version().String() {
				pins = append(pins, *pin)
			}
		}
	}
	return pins
}

// pinnedCapabilities returns those of the first pin that names the pack and is whole among the files. It returns nil
// if no pin names the pack.
func (c *checked) pinnedCapabilities(all []*checked) (capabilities []*pack.Capability, err error) {
	index := indexVersions(all)
	for _, pin := range c.pinsOf(all) {
		capabilities, err = nil, nil
		for _, ref := range pin.Capabilities {
			version, _ := ref.Parse() // A malformed reference finds nothing.
			if found := index.find("Capability", version, c); found != nil {
				capabilities = append(capabilities, found.capability)
			} else if err == nil {
				err = fmt.Errorf("its rules need the tools' Capabilities, and no valid %s is among the files", ref.WithoutDigest())
			}
		}
		if err == nil {
			break
		}
	}
	return capabilities, err
}

// usableCapabilities returns those among the files that the pack could use. A pack with no document could use any.
func (c *checked) usableCapabilities(all []*checked) (capabilities []*pack.Capability, err error) {
	for _, other := range all {
		version := other.version()
		if other.Capability != nil && other.capability == nil && c.pack.HasPolicy() {
			return nil, fmt.Errorf("its rules need the tools' Capabilities, and %s has errors", other)
		}
		if other.capability == nil || !other.mayShareNamespace(c) || (!c.pack.Derived && c.pack.Tools[version.ID] == nil) {
			continue
		}
		i := slices.IndexFunc(capabilities, func(known *pack.Capability) bool { return known.Version.ID == version.ID })
		if i < 0 {
			capabilities = append(capabilities, other.capability)
		} else if capabilities[i].Version != version {
			return nil, fmt.Errorf("the files hold both %s and %s; name those of only one",
				capabilities[i].Version.Exact(), version.Exact())
		}
	}
	if len(capabilities) == 0 && c.pack.HasPolicy() {
		return nil, errNoCapabilities
	}
	return capabilities, nil
}

// requirePolicyPin is policyPin for a command that cannot go on without a sound pin.
func (e env) requirePolicyPin(c *checked, all []*checked) (*pack.Pin, error) {
	pin, faults, err := c.policyPin(all)
	if err != nil {
		return nil, fmt.Errorf("%s: %w\nName the directory that holds the pack, its Capabilities and its Release", c, err)
	}
	if err := e.refuseFaulty([]*checked{c}); err != nil {
		return nil, err
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("%s: does not fit its Capabilities: %w", c, faults)
	}
	return pin, nil
}

// refuseFaultyRules checks the rules of each pack that a Release among the files pins whole. The Capabilities of any
// other pack may come from elsewhere, so its rules cannot be checked here.
func (e env) refuseFaultyRules(all []*checked) error {
	for _, c := range all {
		if c.pack == nil || !c.pack.HasPolicy() {
			continue
		}
		if capabilities, err := c.pinnedCapabilities(all); err == nil && capabilities != nil {
			_, _ = c.pinTo(capabilities)
		}
	}
	return e.refuseFaulty(all)
}
