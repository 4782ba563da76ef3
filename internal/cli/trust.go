package cli

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/writ-dev/writ/internal/cli/importer"
)

// trustFile returns the file whose existence lets dev run a directory's command. A directory may come from anyone, so the
// file is outside it, and is named after all that decides what runs. It holds the working directory to run in.
func trustFile(dir string, stdio *importer.Stdio) (string, error) {
	home, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", dir, stdio.Command, stdio.Env))
	return filepath.Join(home, "writ", "trusted", hex.EncodeToString(digest[:])), nil
}

// trust lets dev run a directory's command from now on, in the current working directory.
func trust(dir string, stdio *importer.Stdio) error {
	// The first import has yet to make it, and its links must be resolved.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := trustFile(dir, stdio)
	if err != nil {
		return err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(workDir), 0o600)
}

// trusted returns where a directory's command may be run, if it may.
func trusted(dir string, stdio *importer.Stdio) (workDir string, ok bool) {
	file, err := trustFile(dir, stdio)
	if err != nil {
		return "", false
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", false
	}
	_, err = os.Stat(string(content))
	return string(content), err == nil
}
