package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
)

func pinCommand(e env) *cobra.Command {
	var releaseFile string
	var candidate, recursive bool
	cmd := &cobra.Command{
		Use:   "pin FILE... [--release-file FILE]",
		Short: "Write exact pins, with digests, into a Release",
		Long: `Pin the one ContextPack among the files, with all the Capabilities among them. For a
pack with a document, only those that it declares are pinned. With --release-file, only
the pin's lines in that file are rewritten. Without it, they are printed.`,
		Example: `  kubectl writ pin packs/1.1.0.yaml capabilities.yaml --release-file prod/release.yaml --candidate`,
		Args:    needFiles,
		RunE: func(_ *cobra.Command, args []string) error {
			pin, err := e.pinFiles(args, recursive)
			if err != nil {
				return err
			}
			field := map[bool]string{false: manifest.FieldActive, true: manifest.FieldCandidate}[candidate]
			if releaseFile == "" {
				_, err = fmt.Fprintln(e.out, strings.Join(manifest.FormatPin(field, pin), "\n"))
				return err
			}
			return e.writePin(releaseFile, field, pin)
		},
	}
	cmd.Flags().StringVar(&releaseFile, "release-file", "", "the file of the Release to rewrite")
	cmd.Flags().BoolVar(&candidate, "candidate", false, "set spec.candidate, not spec.active")
	addRecursiveFlag(cmd, &recursive)
	return cmd
}

func (e env) pinFiles(args []string, recursive bool) (spec.Pin, error) {
	all, err := e.readChecked(args, recursive)
	if err != nil {
		return spec.Pin{}, err
	}
	var packs []*checked
	for _, c := range all {
		if c.pack != nil && !c.Bare && !slices.ContainsFunc(packs, func(p *checked) bool { return p.version() == c.version() }) {
			packs = append(packs, c)
		}
	}
	if len(packs) != 1 {
		return spec.Pin{}, fmt.Errorf("the files hold %s; name those of exactly one", count(len(packs), "ContextPack"))
	}
	capabilities, err := packs[0].usableCapabilities(all)
	if err != nil {
		return spec.Pin{}, fmt.Errorf("%s cannot be pinned: %w", packs[0].version(), err)
	}
	pin, faults := packs[0].pinTo(capabilities)
	if err := e.refuseFaulty(packs); err != nil {
		return spec.Pin{}, err
	}
	if len(faults) > 0 {
		return spec.Pin{}, fmt.Errorf("this pin could not serve: %w", faults)
	}
	return pin.Exact(), nil
}

func (e env) writePin(path, field string, pin spec.Pin) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := manifest.SetPin(file, field, pin)
	if err != nil {
		return fmt.Errorf("%s is unchanged: %w\nLeave out --release-file to print the pin", path, err)
	}
	if err := os.WriteFile(path, edited, 0o644); err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.out, "%s: spec.%s is %s\n", visible(path), field, pin.Pack.WithoutDigest())
	return err
}
