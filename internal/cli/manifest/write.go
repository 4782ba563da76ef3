package manifest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// WriteFiles replaces no file until all are on disk. Lock files go last, so that work that was cut short can be repeated.
func WriteFiles(files map[string][]byte) error {
	const staged = ".writing"
	var others, locks []string
	defer func() {
		for _, path := range slices.Concat(others, locks) {
			_ = os.Remove(path + staged) // It is gone unless something failed.
		}
	}()
	for path, content := range files {
		mode := fs.FileMode(0o644)
		if info, err := os.Stat(path); err == nil {
			if path, err = filepath.EvalSymlinks(path); err != nil {
				return err
			}
			mode = info.Mode().Perm()
		}
		if filepath.Ext(path) == ".lock" {
			locks = append(locks, path)
		} else {
			others = append(others, path)
		}
		if err := os.WriteFile(path+staged, content, mode); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(others, locks) {
		if err := os.Rename(path+staged, path); err != nil {
			return err
		}
	}
	return nil
}
