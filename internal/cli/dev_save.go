package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/dev"
)

// savedMode keeps saved files private, since they hold what tools returned.
const savedMode = 0o600

// checkOutputFile finds out at the start whether a file can be written at the end. It changes nothing.
func checkOutputFile(flag, path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, savedMode)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	var objects []manifest.Object
	if info != nil && info.Mode().IsRegular() {
		objects, _ = manifest.Read(path, file) // A file of another kind may be replaced.
	}
	if err = file.Close(); isNew {
		err = errors.Join(err, os.Remove(path))
	}
	if slices.ContainsFunc(objects, func(object manifest.Object) bool { return object.Ours || object.Kind != "" }) {
		return fmt.Errorf("%s would replace %s, which holds manifests; name another file", flag, path)
	}
	return err
}

func (d *devSession) save(ctx context.Context, server *dev.Server) (err error) {
	if d.transcripts != "" {
		err = d.saveTranscripts(ctx, server)
	}
	if d.cases != "" {
		err = errors.Join(err, d.saveCases(ctx, server))
	}
	return err
}

func (d *devSession) saveTranscripts(ctx context.Context, server *dev.Server) error {
	transcripts, err := server.Transcripts(ctx)
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, transcript := range transcripts {
		if err := encoder.Encode(transcript); err != nil {
			return err
		}
	}
	return d.saveFile(d.transcripts, lines.Bytes(), len(transcripts), "transcript")
}

func (d *devSession) saveCases(ctx context.Context, server *dev.Server) error {
	cases, leftOut, err := server.Cases(ctx)
	if err != nil {
		return err
	}
	if leftOut > 0 {
		fmt.Fprintf(d.err, "Left out %s that would not pass, such as those decided by earlier rules.\n", count(leftOut, "case"))
	}
	text, err := exactJSON(cases)
	if err == nil {
		text, err = exactYAML(text)
	}
	if err != nil {
		return err
	}
	const header = "# Copy those worth keeping to the pack's cases. They hold what the tools returned.\n"
	return d.saveFile(d.cases, []byte(header+text), len(cases), "case")
}

func (d *devSession) saveFile(path string, data []byte, items int, noun string) error {
	if items == 0 {
		fmt.Fprintf(d.err, "There is no %s to save, so %s was not written.\n", noun, visible(path))
		return nil
	}
	if err := os.WriteFile(path, data, savedMode); err != nil {
		return err
	}
	fmt.Fprintf(d.err, "Saved %s in %s.\n", count(items, noun), visible(path))
	return nil
}
