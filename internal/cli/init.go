package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

func initCommand(e env) *cobra.Command {
	return &cobra.Command{
		Use:   "init FILE",
		Short: "Wrap a bare ContextOS pack in a ContextPack, and draft its bindings",
		Long: `Print a ContextPack whose spec.document is the pack in FILE, unchanged.
FILE is YAML or JSON, or - for standard input.

Bindings, context sources and redactions are drafted from the names in the pack,
each under a comment that says GUESS. What cannot be guessed safely is commented
out under FILL IN, and the ContextPack is not Ready until you complete it.`,
		Example: `  kubectl writ init pack.json > pack.yaml
  kubectl writ lint pack.yaml`,
		Args: cobra.MatchAll(needFiles, cobra.MaximumNArgs(1)),
		RunE: func(_ *cobra.Command, args []string) error {
			object, _, err := e.readPack(args[0])
			if err != nil {
				return err
			}
			if !object.Bare {
				return fmt.Errorf("%s holds a ContextPack already; kubectl writ lint says what it lacks", object.File)
			}
			if err := e.refuseFaulty(check(object)); err != nil {
				return err
			}
			draft, err := manifest.Draft(object)
			if err != nil {
				return fmt.Errorf("%s: %w", object.File, err)
			}
			_, err = e.out.Write(draft)
			return err
		},
	}
}
