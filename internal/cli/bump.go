package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/cli/versions"
)

func bumpCommand(e env) *cobra.Command {
	var request versions.Request
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "bump DIR",
		Short: "Raise the version of each pack and Capability that was edited, and update the pin",
		Long: `Raise the minor version of each ContextPack and Capability in DIR that was edited,
rename its object, and point the directory's Releases at it. Nothing else in the files changes.

DIR/` + versions.LockFile + ` records what each version holds. For a version that is not there,
bump goes by a pin's digest, the git history, or import.lock. If DIR has none of
these, it raises every version, since any of them may have been edited.

It moves spec.active. A Release that says promotion: Staged, or has a candidate,
gets the new pin as its candidate.`,
		Example: `  kubectl writ bump tools && kubectl apply -f tools`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one directory; see %s --help", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Dir = args[0]
			plan, err := e.planBump(cmd.Context(), &request)
			if err == nil && !dryRun {
				err = manifest.WriteFiles(plan.Files)
			}
			if err != nil {
				return err
			}
			if err := e.show(e.out, func(p *page) { p.bump(plan, request.Dir, dryRun) }); err != nil {
				return err
			}
			return e.warnOfLint(cmd.Context(), request.Objects, plan)
		},
	}
	addRecursiveFlag(cmd, &request.Recursive)
	cmd.Flags().BoolVar(&request.Candidate, "candidate", false, "Set spec.candidate, not spec.active")
	cmd.Flags().BoolVar(&request.RecordOnly, "record", false, "Raise nothing, and record the files as what their versions hold")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "Show what would change, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("candidate", "record")
	return cmd
}

func (e env) planBump(ctx context.Context, request *versions.Request) (*versions.Plan, error) {
	if info, err := os.Stat(request.Dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the directory that holds it and its Release", request.Dir)
	}
	all, err := e.readChecked([]string{request.Dir}, request.Recursive)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		request.Objects = append(request.Objects, c.Object)
	}
	if request.Generated, err = importer.Generated(request.Dir, request.Objects); err != nil {
		return nil, err
	}
	plan, err := versions.Bump(ctx, *request)
	if err != nil {
		return nil, fmt.Errorf("%w\nNothing was written", err)
	}
	return plan, nil
}

// warnOfLint prints the errors that lint finds in the objects once a plan is carried out.
func (e env) warnOfLint(ctx context.Context, before []manifest.Object, plan *versions.Plan) error {
	var objects []manifest.Object
	reread := map[string]bool{}
	for _, object := range before {
		if content, edited := plan.Files[object.File]; !edited {
			objects = append(objects, object)
		} else if !reread[object.File] {
			found, err := manifest.Read(object.File, bytes.NewReader(content))
			if err != nil {
				return err
			}
			objects, reread[object.File] = append(objects, found...), true
		}
	}
	all := check(objects...)
	findGaps(ctx, all)
	if errors.Is(e.refuseFaulty(all), errReported) {
		fmt.Fprintln(e.err, "warning: these files fail kubectl writ lint. Correct the errors above, and bump again before you apply them.")
	}
	return nil
}

func (p *page) bump(plan *versions.Plan, dir string, dryRun bool) {
	if plan.Guessed {
		p.line("Nothing records what these versions held, so all are raised. From now on, %s does.", versions.LockFile)
	}
	recorded := 0
	for _, change := range plan.Changes {
		switch from, to := change.From, change.To; {
		case from.Version.Version != to.Version.Version:
			p.line("raised   %s %s %s -> %s, now named %s", to.Kind, to.ID, from.Version.Version, to.Version.Version, to.Name)
		case from.Name != to.Name:
			p.line("renamed  %s %s %s, now named %s", to.Kind, to.ID, to.Version.Version, to.Name)
		default:
			recorded++
		}
	}
	for _, pin := range plan.Pins {
		p.line("pinned   Release %s, in spec.%s", pin.Release.Name, pin.Field)
	}
	if recorded > 0 {
		p.line("recorded %s, not raised", count(recorded, "version"))
	}
	switch files := strings.Join(slices.Sorted(maps.Keys(plan.Files)), ", "); {
	case files == "":
		p.line("Nothing was edited.")
	case dryRun:
		p.line("Would write %s.", files)
	default:
		p.line("Wrote %s.", files)
	}
	for _, pin := range plan.Pins {
		p.promotionAdvice(pin, dir)
	}
}

func (p *page) promotionAdvice(pin versions.PinChange, dir string) {
	switch release := pin.Release.Release; {
	case pin.Field == manifest.FieldCandidate:
		p.section("Once the candidate of " + pin.Release.Name + " has passed, make it active:")
		p.line("  kubectl writ pin %s --release-file %s", shellWord(dir), shellWord(pin.Release.File))
	case release.Promotion == "" && !release.Gates.Disabled:
		p.section("If " + pin.Release.Name + " already serves in a cluster, add promotion: OnPass to its spec before you apply this.")
		p.line("Without that, a cluster takes a new pin only as a candidate, which bump --candidate writes.")
	}
}
