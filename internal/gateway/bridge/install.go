package bridge

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const (
	// CredentialVariable gives Install its credential.
	CredentialVariable = "WRIT_BRIDGE_CREDENTIAL"
	// Program is the name of the copy that Install makes.
	Program = "writ-gateway"

	digestFile = "credential.sha256"
	// A shorter credential could be found from its digest.
	minCredentialLength = 16
)

// Install puts this program and a credential's digest in a directory. An init container does that for the container of the
// server, whose image has no bridge, and which must not have the credential.
func Install(dir, credential string) error {
	if len(strings.TrimSpace(credential)) < minCredentialLength {
		return fmt.Errorf("%s must hold at least %d random characters; make them with: openssl rand -hex 32",
			CredentialVariable, minCredentialLength)
	}
	path, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	installed, err := os.OpenFile(filepath.Join(dir, Program), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(installed, program)
	digest := DigestOf(credential)
	return errors.Join(err, installed.Close(), os.WriteFile(filepath.Join(dir, digestFile), digest[:], 0o644))
}

// InstalledCredential returns the digest that Install put beside this program.
func InstalledCredential() (Digest, error) {
	path, err := os.Executable()
	if err != nil {
		return Digest{}, err
	}
	path = filepath.Join(filepath.Dir(path), digestFile)
	digest, err := os.ReadFile(path)
	if err != nil || len(digest) != len(Digest{}) {
		return Digest{}, fmt.Errorf("%s holds no credential's digest; run the copy that writ-gateway install-bridge DIR makes", path)
	}
	return Digest(digest), nil
}
