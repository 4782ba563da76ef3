package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
)

type compileFiles struct {
	pack                      []string
	request, runContext, deps string
}

func compileCommand(e env) *cobra.Command {
	var files compileFiles
	var document bool
	cmd := &cobra.Command{
		Use:   "compile --pack FILE (--request FILE --run-context FILE [--deps FILE] | --document)",
		Short: "Print the CompiledContext of a request, or a pack's ContextOS document",
		Long: `Print, as JSON, the CompiledContext that a pack gives for a request.
Each FILE is YAML or JSON, and one may be - for standard input.

With --document, print the pack's ContextOS document instead. A pack with no
spec.document has one derived from its rules and Capabilities, so give --pack the
directory that holds them all, or repeat it.

The documents are trusted as they are. In a cluster, the user comes from a
verified token, and context only from the sources that the ContextPack names.

If a rule cannot be evaluated, compile prints the ContextCompileError and fails.`,
		Example: `  kubectl writ compile --pack pack.yaml --request request.json --run-context run-context.json
  kubectl writ compile --pack deploy/ --document`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if document {
				return e.printDocument(files.pack)
			}
			return e.compile(files)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&files.pack, "pack", nil, "`FILE` or directory with a bare pack, or one ContextPack and its Capabilities")
	flags.BoolVar(&document, "document", false, "print the pack's ContextOS document")
	flags.StringVar(&files.request, "request", "", "`FILE` with an invokeAgent request")
	flags.StringVar(&files.runContext, "run-context", "", "`FILE` with a RunContext")
	flags.StringVar(&files.deps, "deps", "", "`FILE` with evidence, evidence_conflicts and promoted_memory")
	requireFlags(cmd, "pack")
	cmd.MarkFlagsOneRequired("request", "document")
	cmd.MarkFlagsRequiredTogether("request", "run-context")
	cmd.MarkFlagsMutuallyExclusive("document", "request")
	cmd.MarkFlagsMutuallyExclusive("document", "deps")
	return cmd
}

func (e env) printDocument(paths []string) error {
	object, others, err := e.readPack(paths...)
	if err != nil {
		return err
	}
	document, err := e.document(check(object)[0], others)
	switch {
	case err != nil:
		return err
	case len(object.Pack.Document) > 0:
		return e.printAs("json", object.Pack.Document)
	}
	return e.printAs("json", document)
}

func (e env) compile(files compileFiles) error {
	var request contract.InvokeRequest
	var run contract.RunContext
	var deps compile.Deps
	object, others, err := e.readPack(files.pack...)
	err = errors.Join(err, e.readValue(files.request, &request), e.readValue(files.runContext, &run))
	if files.deps != "" {
		err = errors.Join(err, e.readValue(files.deps, &deps))
	}
	if err != nil {
		return err
	}

	document, refused := e.document(check(object)[0], others)
	if document == nil {
		return refused
	}
	compiled, err := compile.Compile(document, request, run, deps)
	if policyErr, ok := errors.AsType[*compile.PolicyError](err); ok {
		return errors.Join(err, e.printAs("json", policyErr))
	}
	if refused != nil {
		return refused
	}
	if err != nil {
		return err
	}
	return e.printAs("json", compiled)
}

// document returns a pack as a cluster would compile it. One that is refused but well formed is returned
// beside the error, so that an unknown operator gets the contract's own error.
func (e env) document(c *checked, others []manifest.Object) (*contract.Pack, error) {
	if refused := e.refuseFaulty([]*checked{c}); refused != nil {
		if document, faults := contract.ParsePack(c.Pack.Document); len(faults) == 0 {
			return document, refused
		}
		return nil, refused
	}
	if !c.pack.Derived {
		return c.pack.Doc, nil
	}
	all := check(others...)
	if err := e.refuseFaulty(all); err != nil {
		return nil, err
	}
	pin, err := e.requirePolicyPin(c, all)
	if err != nil {
		return nil, err
	}
	return pin.Pack.Doc, nil
}

func (e env) readValue(path string, v any) error {
	return e.readFile(path, func(name string, r io.Reader) error { return manifest.ReadValue(name, r, v) })
}
