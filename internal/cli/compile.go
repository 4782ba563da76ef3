package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/compile"
	"github.com/writ-dev/writ/internal/core/contract"
)

type compileFiles struct{ pack, request, runContext, deps string }

func compileCommand(e env) *cobra.Command {
	var files compileFiles
	cmd := &cobra.Command{
		Use:   "compile --pack FILE --request FILE --run-context FILE [--deps FILE]",
		Short: "Print the CompiledContext of a request",
		Long: `Print, as JSON, the CompiledContext that a pack gives for a request.
Each FILE is YAML or JSON, and one may be - for standard input.

The documents are trusted as they are. In a cluster, the user comes from a
verified token, and context only from the sources that the ContextPack names.

If a rule cannot be evaluated, compile prints the ContextCompileError and fails.`,
		Example:               `  kubectl writ compile --pack pack.yaml --request request.json --run-context run-context.json`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		RunE:                  func(*cobra.Command, []string) error { return e.compile(files) },
	}
	flags := cmd.Flags()
	flags.StringVar(&files.pack, "pack", "", "`FILE` with a bare ContextOS pack, or with one ContextPack")
	flags.StringVar(&files.request, "request", "", "`FILE` with an invokeAgent request")
	flags.StringVar(&files.runContext, "run-context", "", "`FILE` with a RunContext")
	flags.StringVar(&files.deps, "deps", "", "`FILE` with evidence, evidence_conflicts and promoted_memory")
	requireFlags(cmd, "pack", "request", "run-context")
	return cmd
}

func (e env) compile(files compileFiles) error {
	var request contract.InvokeRequest
	var run contract.RunContext
	var deps compile.Deps
	object, err := e.readPack(files.pack)
	err = errors.Join(err, e.readValue(files.request, &request), e.readValue(files.runContext, &run))
	if files.deps != "" {
		err = errors.Join(err, e.readValue(files.deps, &deps))
	}
	if err != nil {
		return err
	}

	all := check(object)
	refused := e.refuseFaulty(all)
	document := all[0].document()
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

// document returns a pack as a cluster would compile it. One that is refused but
// well formed is returned too, so that an unknown operator gets the contract's own error.
func (c *checked) document() *contract.Pack {
	if c.pack != nil {
		return c.pack.Doc
	}
	if document, faults := contract.ParsePack(c.Pack.Document); len(faults) == 0 {
		return document
	}
	return nil
}

func (e env) readValue(path string, v any) error {
	return e.readFile(path, func(name string, r io.Reader) error { return manifest.ReadValue(name, r, v) })
}
