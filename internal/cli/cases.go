package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
)

func testCommand(e env) *cobra.Command {
	var recursive bool
	var pattern string
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run the cases of ContextPacks",
		Long: `Run the spec.cases of each ContextPack through the code that decides live calls.
No tool is called. A FILE is YAML or JSON, a directory, or - for standard input.

A pack with spec.rules needs its Capabilities among the files. For a pack with only
a document, a tool whose Capability is not there accepts all arguments.
test fails if a case does, or if none ran.`,
		Example: `  kubectl writ test deploy/
  kubectl writ test pack.yaml capabilities.yaml --run 'needs approval'`,
		Args: needFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := regexp.Compile(pattern)
			if err != nil {
				return fmt.Errorf("--run: %w", err)
			}
			all, err := e.readChecked(args, recursive)
			if err != nil {
				return err
			}
			return e.testPacks(cmd.Context(), all, filter)
		},
	}
	cmd.Flags().StringVar(&pattern, "run", "", "Run only the cases whose names match this regular expression")
	addRecursiveFlag(cmd, &recursive)
	return cmd
}

func (e env) testPacks(ctx context.Context, all []*checked, filter *regexp.Regexp) error {
	var declared, ran, failed int
	for _, c := range all {
		if c.pack == nil {
			continue
		}
		declared += len(c.pack.Spec.Cases)
		chosen := slices.DeleteFunc(slices.Clone(c.pack.Spec.Cases), func(k spec.Case) bool { return !filter.MatchString(k.Name) })
		if len(chosen) == 0 {
			continue
		}
		pin, found, err := e.pinForCases(c, all)
		if err != nil {
			return err
		}
		fmt.Fprintf(e.out, "%s, with %d of its %d Capabilities:\n", visible(c.String()), found, len(pin.Capabilities))
		ran += len(chosen)
		for _, k := range chosen {
			if !e.printCase(replay.Case(ctx, pin, k)) {
				failed++
			}
		}
		if gaps := len(pin.Pack.Gaps); gaps > 0 {
			fmt.Fprintf(e.err, "warning: %s has %s, and would not be Ready; see kubectl writ lint\n", c.version(), count(gaps, "gap"))
		}
	}
	switch {
	case declared == 0:
		return errors.New("there are no cases to run; add spec.cases to a ContextPack")
	case ran == 0:
		return fmt.Errorf("no case's name matches --run %q", filter)
	}
	fmt.Fprintf(e.out, "Ran %s: %d passed, %d failed.\n", count(ran, "case"), ran-failed, failed)
	if failed > 0 {
		return errReported
	}
	return nil
}

func (e env) printCase(result replay.CaseResult) (passed bool) {
	verdict := "ok  "
	if len(result.Failures) > 0 {
		verdict = "FAIL"
	}
	fmt.Fprintf(e.out, "  %s  %s\n", verdict, visible(result.Name))
	for _, failure := range result.Failures {
		fmt.Fprintf(e.out, "          %s\n", visible(failure))
	}
	return len(result.Failures) == 0
}

// pinForCases also returns how many of the pin's Capabilities are real.
func (e env) pinForCases(c *checked, all []*checked) (*pack.Pin, int, error) {
	if c.pack.HasPolicy() {
		pin, err := e.requirePolicyPin(c, all)
		if err != nil {
			return nil, 0, err
		}
		return pin, len(pin.Capabilities), nil
	}
	pin, found, err := pinFromFiles(c.pack, c, all)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", c, err)
	}
	return pin, found, nil
}

// pinFromFiles pins a pack to the Capabilities among the files, and to
// stand-ins for the rest. It also returns how many it found.
func pinFromFiles(p *pack.Pack, owner *checked, all []*checked) (*pack.Pin, int, error) {
	var found, standIns []*pack.Capability
	for _, standIn := range pack.Standalone(p).Capabilities {
		switch candidates := capabilitiesFor(standIn.Version.ID, owner, all); len(candidates) {
		case 0:
			standIns = append(standIns, standIn)
		case 1:
			found = append(found, candidates[0])
		default:
			return nil, 0, fmt.Errorf("the files hold both %s and %s; leave one out, or add the Release that pins one",
				candidates[0].Version.Exact(), candidates[1].Version.Exact())
		}
	}
	pin, faults := pack.NewPin(p, slices.Concat(found, standIns))
	var mismatches []string
	for _, fault := range faults {
		for i := range found {
			if fault.Path == fmt.Sprintf("capabilities[%d]", i) {
				mismatches = append(mismatches, fault.Message)
			}
		}
	}
	if len(mismatches) > 0 {
		return nil, 0, fmt.Errorf("does not fit its Capabilities:\n%s", strings.Join(mismatches, "\n"))
	}
	return pin, len(found), nil
}

// capabilitiesFor returns the different Capabilities with an id, or just those
// that a Release pins beside the pack.
func capabilitiesFor(id string, owner *checked, all []*checked) []*pack.Capability {
	var candidates, pinned []*pack.Capability
	seen := map[spec.Version]bool{}
	for _, c := range all {
		version := c.version()
		if c.capability == nil || version.ID != id || seen[version] || !c.mayShareNamespace(owner) {
			continue
		}
		seen[version] = true
		candidates = append(candidates, c.capability)
		if slices.ContainsFunc(all, func(r *checked) bool { return r.pins(owner.version()) && r.pins(version) }) {
			pinned = append(pinned, c.capability)
		}
	}
	if len(pinned) > 0 {
		return pinned
	}
	return candidates
}

// pins reports whether the object is a Release whose active pin has this version.
func (c *checked) pins(version spec.Version) bool {
	if c.Release == nil {
		return false
	}
	names := func(ref spec.Ref) bool { return string(ref) == version.String() || ref == version.Exact() }
	return names(c.Release.Active.Pack) || slices.ContainsFunc(c.Release.Active.Capabilities, names)
}
