package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/pack"
)

func pinCommand(e env) *cobra.Command {
	var releaseFile string
	var candidate, recursive bool
	cmd := &cobra.Command{
		Use:   "pin FILE... [--release-file FILE]",
		Short: "Write exact pins, with digests, into a Release",
		Long: `Pin the one ContextPack among the files, and a Capability for each tool that it
permits. With --release-file, only the pin's lines in that file are rewritten.
Without it, they are printed.`,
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
	var packs []*pack.Pack
	var capabilities []*pack.Capability
	for _, c := range all {
		if c.pack != nil && !c.Bare && !slices.ContainsFunc(packs, func(p *pack.Pack) bool { return p.Version == c.version() }) {
			packs = append(packs, c.pack)
		}
	}
	if len(packs) != 1 {
		return spec.Pin{}, fmt.Errorf("the files hold %s; name those of exactly one", count(len(packs), "ContextPack"))
	}
	for _, c := range all {
		if c.capability == nil || packs[0].Tools[c.version().ID] == nil {
			continue
		}
		i := slices.IndexFunc(capabilities, func(other *pack.Capability) bool { return other.Version.ID == c.version().ID })
		if i < 0 {
			capabilities = append(capabilities, c.capability)
		} else if capabilities[i].Version != c.version() {
			return spec.Pin{}, fmt.Errorf("the files hold both %s and %s; name those of only one",
				capabilities[i].Version.Exact(), c.version().Exact())
		}
	}
	pin, faults := pack.NewPin(packs[0], capabilities)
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
