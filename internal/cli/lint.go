package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
)

func lintCommand(e env) *cobra.Command {
	var strict, recursive bool
	var output string
	cmd := &cobra.Command{
		Use:   "lint FILE...",
		Short: "List all that is wrong with packs and Writ's resources",
		Long: `List all that is wrong with bare ContextOS packs and Writ's resources.
A FILE is YAML or JSON, a directory, or - for standard input.

  error    kubectl apply would be refused, or the pack would not serve. lint fails.
  warning  Packs would serve, but an object would not be Ready, or a rule
           may be misspelt. lint fails only with --strict.
  note     Worth knowing. It never fails.`,
		Example: `  kubectl writ lint pack.json
  kubectl writ lint --strict -R deploy/
  kustomize build overlays/prod | kubectl writ lint -o json -`,
		Args: needFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "" && output != "json" {
				return fmt.Errorf("--output takes json, not %q", output)
			}
			objects, unreadable := e.readObjects(args, recursive)
			all := check(objects...)
			findGaps(cmd.Context(), all)
			report := newLintReport(all, unreadable)
			if output == "" {
				e.printLint(all, report)
			} else if err := e.printAs("json", report); err != nil {
				return err
			}
			if report.Errors > 0 || (strict && report.Warnings > 0) {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "Fail on warnings too")
	cmd.Flags().StringVarP(&output, "output", "o", "", "Output format: json")
	addRecursiveFlag(cmd, &recursive)
	return cmd
}

// findGaps adds what would keep new versions from being published, and Releases from serving them.
func findGaps(ctx context.Context, all []*checked) {
	published := indexVersions(all)
	for _, c := range all {
		published.checkTaken(c)
		if c.pack != nil {
			c.findPackGaps(ctx, all)
		}
	}
	for _, c := range all {
		if c.Release != nil && !c.failed() {
			c.findReleaseGaps(ctx, published, all)
		}
	}
}

func (c *checked) findPackGaps(ctx context.Context, all []*checked) {
	c.addInSpec(severityError, c.pack.Lint(ctx))
	switch {
	case c.pack.HasPolicy():
		c.findPolicyGaps(ctx, all)
	case c.Bare:
		c.addInSpec(severityNote, c.pack.Gaps)
		if len(c.pack.Gaps) > 0 {
			c.addf(severityNote, "", "a bare pack leaves these to the runtime; kubectl writ init drafts a ContextPack to fill them in")
		}
	default:
		c.addInSpec(severityError, c.pack.Gaps)
		c.runCases(ctx, pack.Standalone(c.pack), casePath)
	}
	if c.pack.Size > pack.ClientSideApplyBytes {
		c.addf(severityNote, "", "at %d KiB, the pack is too large for client-side apply; use kubectl apply --server-side", c.pack.Size>>10)
	}
}

// findPolicyGaps checks a pack that has CEL rules. If a Release pins it, findReleaseGaps does the rest.
func (c *checked) findPolicyGaps(ctx context.Context, all []*checked) {
	pin, faults, err := c.policyPin(all)
	if err != nil {
		c.addf(severityWarning, "", "names of tools and arguments were not checked, and no case was run: %v", err)
		return
	}
	if len(c.pinsOf(all)) > 0 {
		return
	}
	for _, fault := range c.checkUnder(ctx, pin, faults) {
		c.addf(severityError, "", "does not fit the Capabilities among the files: %s", fault.Message)
	}
}

// checkUnder adds the gaps and failing cases of a pack with CEL rules. It returns the pin's faults, with those of Lint.
func (c *checked) checkUnder(ctx context.Context, pin *pack.Pin, faults contract.Faults) contract.Faults {
	if len(faults) > 0 || len(pin.PolicyFaults()) > 0 {
		return faults
	}
	c.addInSpec(severityError, pin.Pack.Gaps)
	c.runCases(ctx, pin, casePath)
	return pin.Lint()
}

func casePath(i int) string { return fmt.Sprintf("spec.cases[%d]", i) }

// runCases reports each case that fails under a pin, at the path that at gives for it.
func (c *checked) runCases(ctx context.Context, pin *pack.Pin, at func(int) string) {
	for i, result := range replay.Cases(ctx, pin) {
		for _, failure := range result.Failures {
			c.addf(severityError, at(i), "case %q fails: %s", result.Name, failure)
		}
	}
}

type lintReport struct {
	Objects contract.List[lintedObject] `json:"objects"`
	// Unreadable says why files could not be read. Each counts as an error.
	Unreadable contract.List[string] `json:"unreadable"`
	Errors     int                   `json:"errors"`
	Warnings   int                   `json:"warnings"`
}

type lintedObject struct {
	File        string                    `json:"file"`
	Document    int                       `json:"document"`
	Kind        string                    `json:"kind,omitempty"`
	Namespace   string                    `json:"namespace,omitempty"`
	Name        string                    `json:"name,omitempty"`
	Diagnostics contract.List[diagnostic] `json:"findings"`
}

func newLintReport(all []*checked, unreadable []error) lintReport {
	report := lintReport{Errors: len(unreadable)}
	for _, err := range unreadable {
		report.Unreadable = append(report.Unreadable, err.Error())
	}
	for _, c := range all {
		report.Objects = append(report.Objects, lintedObject{c.File, c.Document, c.Kind, c.Namespace, c.Name, c.diagnostics})
		for _, f := range c.diagnostics {
			switch f.Severity {
			case severityError:
				report.Errors++
			case severityWarning:
				report.Warnings++
			}
		}
	}
	return report
}

func (e env) printLint(all []*checked, report lintReport) {
	for _, message := range report.Unreadable {
		fmt.Fprintf(e.out, "%s: %s\n", severityError, visible(message))
	}
	for _, c := range all {
		c.printDiagnostics(e.out)
	}
	fmt.Fprintf(e.out, "Checked %s: %s, %s.\n",
		count(len(all), "object"), count(report.Errors, "error"), count(report.Warnings, "warning"))
}
