package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/dev"
)

// watchPeriod is how often the files are looked at. Polling works alike for every editor, link and file system.
const watchPeriod = 100 * time.Millisecond

// snapshot returns a text that changes when any of the directory's files does.
func (d *devSession) snapshot() string {
	paths, err := expand(d.dir, d.recursive)
	var text strings.Builder
	fmt.Fprintln(&text, err)
	for _, path := range paths {
		if lock := filepath.Join(filepath.Dir(path), importer.LockFile); !slices.Contains(paths, lock) {
			paths = append(paths, lock)
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&text, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// watch reloads the directory once it differs from a snapshot and has stopped changing.
func (d *devSession) watch(ctx context.Context, server *dev.Server, serving *devConfig, loaded string) error {
	d.report(ctx, serving, nil)
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for previous := loaded; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		current := d.snapshot()
		if settled := current == previous; !settled || current == loaded {
			previous = current
			continue
		}
		loaded = current
		// A reload that was cut short would leave runs under different pins.
		steady := context.WithoutCancel(ctx)
		next, err := d.load(steady)
		if err != nil {
			d.keepServing(err)
			continue
		}
		ended, err := server.Reload(steady, next.Config)
		if err != nil {
			return fmt.Errorf("reloading %s: %w", d.dir, err)
		}
		d.stopServers(next.servers)
		fmt.Fprintf(d.out, "%s  Reloaded %s.\n", d.now().Format(time.TimeOnly), next.Pin.Pack.Version)
		if ended != (dev.Ended{}) {
			fmt.Fprintf(d.out, "          That ended %s and %s. The new rules decide those calls afresh.\n",
				count(ended.Requests, "open request"), count(ended.Denials, "denial"))
		}
		d.report(ctx, next, serving.notes)
		serving = next
	}
}

func (d *devSession) keepServing(err error) {
	if !errors.Is(err, errReported) {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(d.err, "error:", visible(line))
		}
	}
	fmt.Fprintf(d.err, "%s  Not reloaded. The last good version still serves.\n", d.now().Format(time.TimeOnly))
}

// report prints the notes that are new, and then the warnings and failing cases, which do not keep a pack from serving.
func (d *devSession) report(ctx context.Context, config *devConfig, known []string) {
	for _, note := range config.notes {
		if !slices.Contains(known, note) {
			fmt.Fprintln(d.err, visible(note))
		}
	}
	all := check(config.objects...)
	findGaps(ctx, all)
	var text strings.Builder
	for _, c := range all {
		c.diagnostics = slices.DeleteFunc(c.diagnostics, func(found diagnostic) bool { return found.Severity == severityNote })
		c.printDiagnostics(&text)
	}
	if slices.ContainsFunc(all, (*checked).failed) {
		text.WriteString("The pack serves here, but a cluster would not serve it until its cases pass.\n")
	}
	if ctx.Err() == nil {
		fmt.Fprint(d.err, text.String())
	}
}
