package releases

import (
	"context"
	"errors"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

func (k Key) sibling(name string) Key {
	return Key{Tenant: k.Tenant, Namespace: k.Namespace, Name: name}
}

// withPredecessors returns a pin with the other Releases that judge it.
func (s *Service) withPredecessors(ctx context.Context, key Key, history []promotion.Event, pin *promotion.Pin) (*promotion.Pin, error) {
	if pin == nil || promotion.HasServed(history, pin.Digest) {
		return pin, nil
	}
	resolution, err := s.ledger.Resolve(ctx, key.Tenant, pin.Exact)
	if err != nil || resolution.Pin == nil {
		return pin, err
	}
	linked := *pin
	linked.Predecessors, err = s.predecessors(ctx, key, history, resolution.Pin)
	return &linked, err
}

// predecessors finds the Releases that have served a write, or used a Secret, which a pin has and its own Release has not had.
func (s *Service) predecessors(ctx context.Context, key Key, history []promotion.Event, pin *pack.Pin) (found []promotion.Predecessor, err error) {
	names, err := s.ledger.Releases(ctx, key.Tenant)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == key.Name }) {
		other, err := s.History(ctx, key.sibling(name))
		if err != nil {
			return nil, err
		}
		predecessor, judges := promotion.NewPredecessor(name, other, key.Name)
		if !judges {
			continue
		}
		if predecessor.Shared, err = s.shared(ctx, key, pin, history, other); err != nil {
			return nil, err
		}
		if predecessor.Shared != "" {
			found = append(found, predecessor)
		}
	}
	return found, nil
}

// shared names a write or Secret of a pin that has served in the other history and not in its own, if there is one.
func (s *Service) shared(ctx context.Context, key Key, pin *pack.Pin, own, other []promotion.Event) (string, error) {
	ours, err := s.servedWrites(ctx, key, own)
	if err != nil {
		return "", err
	}
	theirs, err := s.servedWrites(ctx, key, other)
	if err != nil {
		return "", err
	}
	for _, tool := range pin.Tools() {
		// Reads count here, since a write could be declared as one.
		if id := theirs.find(tool.Capability); id != "" && tool.Permitted && !slices.ContainsFunc(ours.capabilities, tool.Capability.SameOperation) {
			return "the write " + id, nil
		}
		// A draft has no connection yet.
		connection, err := s.ledger.Connection(ctx, key.Tenant, tool.Capability.Version)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return "", err
		}
		for _, secret := range connection.SecretNames() {
			if tool.Permitted && tool.IsWrite() && secret != "" && theirs.secrets[secret] && !ours.secrets[secret] {
				return "a write with the Secret " + secret, nil
			}
		}
	}
	return "", nil
}

// writes are those that a Release has ever served, with every Secret that they have used.
type writes struct {
	capabilities []*pack.Capability
	secrets      map[string]bool
}

// find returns the id of a write that has a capability's id or operation.
func (w writes) find(capability *pack.Capability) string {
	for _, write := range w.capabilities {
		if write.Version.ID == capability.Version.ID || write.SameOperation(capability) {
			return write.Version.ID
		}
	}
	return ""
}

func (s *Service) servedWrites(ctx context.Context, key Key, history []promotion.Event) (writes, error) {
	served := writes{secrets: map[string]bool{}}
	var connections []spec.Connection
	seen := map[spec.Ref]bool{}
	for _, event := range history {
		// Most promotions change only the pack, and loading one is slow.
		if event.Kind != promotion.Served || !slices.ContainsFunc(event.Pin.Capabilities, func(ref spec.Ref) bool { return !seen[ref] }) {
			continue
		}
		pin, err := s.ledger.Pin(ctx, key.Tenant, event.Digest)
		if err != nil {
			return served, err
		}
		for _, tool := range pin.Tools() {
			version := tool.Capability.Version
			if !tool.Permitted || seen[version.Exact()] {
				continue
			}
			if seen[version.Exact()] = true; !tool.IsWrite() {
				continue
			}
			now, err := s.ledger.Connection(ctx, key.Tenant, version)
			if err != nil {
				return served, err
			}
			served.capabilities = append(served.capabilities, tool.Capability)
			connections = append(append(connections, now), pastConnections(history, version)...)
		}
	}
	for _, connection := range connections {
		for _, secret := range connection.SecretNames() {
			served.secrets[secret] = true
		}
	}
	return served, nil
}

func pastConnections(history []promotion.Event, version spec.Version) (connections []spec.Connection) {
	for _, event := range history {
		if event.Environment != nil {
			connections = append(connections, event.Environment.Connections[version.String()])
		}
	}
	return connections
}

// runCases runs under a candidate its own cases, those of the serving pin if there is one, and those of its predecessors.
func (s *Service) runCases(ctx context.Context, key Key, serving, candidate *pack.Pin, judges []promotion.Predecessor) (*promotion.CaseFindings, error) {
	found := promotion.RunCases(ctx, serving, candidate)
	for _, predecessor := range judges {
		pin, err := s.ledger.Pin(ctx, key.Tenant, predecessor.Digest)
		if err != nil {
			return nil, err
		}
		corrected, err := s.correctedCases(ctx, key.sibling(predecessor.Release))
		if err != nil {
			return nil, err
		}
		for _, c := range slices.Concat(pin.Pack.Spec.Cases, corrected) {
			found.Run++
			if result := replay.LooserSteps(ctx, candidate, pin, c); len(result.Failures) > 0 {
				result.Name += " (Release " + predecessor.Release + ")"
				found.Serving = append(found.Serving, result)
			}
		}
	}
	return found, nil
}

// correctedCases returns the cases of a Release's proposals whose payloads are still there.
func (s *Service) correctedCases(ctx context.Context, key Key) (cases []spec.Case, err error) {
	history, err := s.History(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, correction := range promotion.Corrections(history) {
		regression, err := s.ledger.Regression(ctx, key.Tenant, correction.Decision)
		if errors.Is(err, replay.ErrMissing) {
			continue
		}
		if err != nil {
			return nil, err
		}
		cases = append(cases, regression.Expecting(correction.Proposal, correction.Want))
	}
	return cases, nil
}
