package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

const stdinArg = "-"

func needFiles(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a file, or - for standard input; see %s --help", cmd.CommandPath())
	}
	return nil
}

func addRecursiveFlag(cmd *cobra.Command, recursive *bool) {
	cmd.Flags().BoolVarP(recursive, "recursive", "R", false, "Also read the subdirectories of a directory")
}

// readFile calls read with a file, or with standard input for "-".
func (e env) readFile(path string, read func(name string, r io.Reader) error) error {
	if path == stdinArg {
		return read("standard input", e.in)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(path, file)
}

// readObjects returns the objects in files and directories, and an error for
// each file that could not be read.
func (e env) readObjects(args []string, recursive bool) (objects []manifest.Object, errs []error) {
	seen := map[string]bool{}
	for _, arg := range args {
		paths, err := expand(arg, recursive)
		if err != nil {
			errs = append(errs, err)
		}
		for _, path := range paths {
			if seen[filepath.Clean(path)] {
				continue
			}
			seen[filepath.Clean(path)] = true
			err := e.readFile(path, func(name string, r io.Reader) error {
				found, err := manifest.Read(name, r)
				objects = append(objects, found...)
				return err
			})
			if err != nil {
				errs = append(errs, err)
			}
		}
	}
	if len(errs) == 0 && !slices.ContainsFunc(objects, func(o manifest.Object) bool { return o.Ours || len(o.Faults) > 0 }) {
		errs = append(errs, fmt.Errorf("found no ContextOS pack and no resource of writ.dev in %s", strings.Join(args, ", ")))
	}
	return objects, errs
}

// expand returns the files that kubectl would read for an argument.
func expand(arg string, recursive bool) ([]string, error) {
	if info, err := os.Stat(arg); arg == stdinArg || err != nil || !info.IsDir() {
		return []string{arg}, nil //nolint:nilerr // Opening the file reports the error.
	}
	var paths []string
	err := fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", arg, err)
		case entry.IsDir() && path != "." && (!recursive || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(path)):
			paths = append(paths, filepath.Join(arg, path))
		}
		return nil
	})
	return paths, err
}

// readPack returns the one pack, bare or in a ContextPack, of files that decode without faults, and their other objects.
func (e env) readPack(paths ...string) (pack manifest.Object, others []manifest.Object, err error) {
	objects, errs := e.readObjects(paths, false)
	if len(errs) > 0 {
		return pack, nil, errors.Join(errs...)
	}
	var packs []manifest.Object
	for _, object := range objects {
		switch {
		case len(object.Faults) > 0 && object.Line(object.Faults[0].Path) > 0:
			return pack, nil, fmt.Errorf("%s: line %d: %w", object, object.Line(object.Faults[0].Path), object.Faults)
		case len(object.Faults) > 0:
			return pack, nil, fmt.Errorf("%s: %w", object, object.Faults)
		case object.Pack != nil:
			packs = append(packs, object)
		default:
			others = append(others, object)
		}
	}
	if len(packs) != 1 {
		return pack, nil, fmt.Errorf("%s holds %s; it must hold one", strings.Join(paths, ", "), count(len(packs), "pack"))
	}
	return packs[0], others, nil
}
