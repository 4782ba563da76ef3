package main

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// semanticVersion is what both Helm and a registry take.
var semanticVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

// dist pushes nothing. The registry only goes into the names that the images, the chart and install.yaml have.
func (r release) dist() error {
	if !semanticVersion.MatchString(r.version) {
		return fmt.Errorf("the version %q is not like v1.2.3 or v1.2.3-rc.1", r.version)
	}
	var written []string
	for _, step := range []func() ([]string, error){
		r.chart, r.manifest, r.plugins,
		func() ([]string, error) { return r.saveImage("writ-gateway", "./cmd/writ-gateway") },
		func() ([]string, error) { return r.saveImage("writ-manager", "./cmd/writ-manager") },
	} {
		names, err := step()
		if err != nil {
			return err
		}
		written = append(written, names...)
	}
	slices.Sort(written)
	var checksums []byte
	for _, name := range written {
		content, err := os.ReadFile(filepath.Join(r.out, name))
		if err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return r.write("checksums.txt", checksums)
}

func (r release) plugins() (written []string, _ error) {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	for _, platform := range r.pluginPlatforms {
		program, err := r.build("./cmd/kubectl-writ", platform)
		if err != nil {
			return nil, err
		}
		pack, extension := tarGzipOf, ".tar.gz"
		if platform.OS == "windows" {
			pack, extension = zipOf, ".zip"
		}
		archive, err := pack(program, file{name: "LICENSE", mode: 0o644, content: license})
		if err != nil {
			return nil, err
		}
		name := r.filename("kubectl-writ", platform, extension)
		if err := r.write(name, archive); err != nil {
			return nil, err
		}
		written = append(written, name)
	}
	return written, nil
}

// setLine gives a new value to the YAML key that a line begins with.
func setLine(text []byte, key, value string) []byte {
	return regexp.MustCompile("(?m)^"+key+": .*$").ReplaceAllLiteral(text, fmt.Appendf(nil, "%s: %q", key, value))
}

// chart does what helm package does, but leaves the time out, and keeps the comments in values.yaml.
func (r release) chart() ([]string, error) {
	version := strings.TrimPrefix(r.version, "v")
	charts := os.DirFS("charts")
	var files []file
	err := fs.WalkDir(charts, "writ", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(charts, name)
		switch name {
		case "writ/Chart.yaml":
			content = setLine(setLine(content, "version", version), "appVersion", r.version)
		case "writ/values.yaml":
			content = setLine(content, "  registry", r.registry)
		}
		files = append(files, file{name: name, mode: 0o644, content: content})
		return err
	})
	if err != nil {
		return nil, err
	}
	archive, err := tarGzipOf(files...)
	if err != nil {
		return nil, err
	}
	name := "writ-" + version + ".tgz"
	return []string{name}, r.write(name, archive)
}

var imageInManifest = regexp.MustCompile(`\b(writ-manager|writ-gateway):v\S+`)

func (r release) manifest() ([]string, error) {
	const name = "install.yaml"
	kustomize := exec.Command(r.kubectl, "kustomize", "config/default")
	kustomize.Stderr = os.Stderr
	manifest, err := kustomize.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kustomize, err)
	}
	return []string{name}, r.write(name, imageInManifest.ReplaceAll(manifest, []byte(r.reference("${1}"))))
}
