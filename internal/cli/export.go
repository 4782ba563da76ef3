package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/core/record"
)

const formatPack, formatJSONLines, formatCSV = "pack", "jsonl", "csv"

type exportOptions struct {
	filter   audit.Filter
	format   string
	payloads bool
}

func exportCommand(c *cluster) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a namespace's records as an audit pack, JSON Lines or CSV",
		Long: `Write a namespace's records to a new file, or with - to standard output. The
manager verifies them as it goes, and if any is not as it was signed there is
no file.

An audit pack can be verified with no cluster, and with --payloads replayed too.
JSON Lines and CSV hold the latest record of each decision, and prove nothing.

With -A, name a directory. It gets a file for each namespace.`,
		Example: `  kubectl writ export q3.pack.gz --payloads --since 2026-07-01 --until 2026-10-01
  kubectl writ export decisions.csv
  kubectl writ export q3 -A --format csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if c.allNamespaces && (len(args) != 1 || namesFile(args[0])) {
				return errors.New("export -A takes a directory, and writes a file for each namespace; --format chooses their kind")
			}
			if len(args) != 1 {
				return errors.New("export takes the name of one file to write, or - for standard output")
			}
			return o.complete(args[0])
		},
	}
	addFilterFlags(cmd, &o.filter)
	cmd.Flags().StringVar(&o.format, "format", "", "pack, jsonl or csv (default: jsonl or csv if the file's name ends so, or else pack)")
	cmd.Flags().BoolVar(&o.payloads, "payloads", false, "include arguments, evidence and results, in the clear, which replay needs")
	c.addFleetFlag(cmd)
	return c.bind(cmd, func(ctx context.Context, args []string) error { return c.export(ctx, args[0], o) })
}

// exportExtensions end the names of the files that export -A writes, by format.
var exportExtensions = map[string]string{formatPack: ".pack.gz", formatJSONLines: ".jsonl", formatCSV: ".csv"}

// namesFile reports whether an argument looks as if it were meant for an export of one namespace.
func namesFile(path string) bool {
	return path == stdinArg || slices.Contains([]string{".gz", ".jsonl", ".csv"}, strings.ToLower(filepath.Ext(path)))
}

func (o *exportOptions) complete(path string) error {
	if o.format == "" {
		o.format = strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
		if o.format != formatJSONLines && o.format != formatCSV {
			o.format = formatPack
		}
	}
	if !slices.Contains([]string{formatPack, formatJSONLines, formatCSV}, o.format) {
		return fmt.Errorf("--format is %q, and must be pack, jsonl or csv", o.format)
	}
	if o.payloads && o.format != formatPack {
		return errors.New("only an audit pack holds payloads; leave out --payloads, or use --format pack")
	}
	return nil
}

func (c *cluster) export(ctx context.Context, path string, o exportOptions) error {
	if c.output != "" && !c.allNamespaces {
		return errors.New("export takes --format, not -o")
	}
	if path != stdinArg {
		// An interrupt must not leave part of a file behind.
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
	}
	if c.allNamespaces {
		return c.fleetExport(ctx, path, o)
	}
	counts, err := c.exportFile(ctx, path, o)
	if err == nil {
		c.notice("Exported %s from %s.", recordsAndRuns(counts), c.api.Namespace)
		if o.format != formatPack {
			c.notice("The file has a row for each decision, from the latest of its records.")
		}
		c.noteMissingPayloads(o)
	}
	return err
}

func (e env) noteMissingPayloads(o exportOptions) {
	if o.format == formatPack && !o.payloads {
		e.notice("The pack verifies, but its records replay as incomplete; --payloads adds what they were decided from.")
	}
}

func (c *cluster) exportFile(ctx context.Context, path string, o exportOptions) (audit.Counts, error) {
	subresource := client.ExportTrail
	if o.payloads {
		subresource = client.ExportPayloads
	}
	source := c.openTrail(ctx, subresource, o.filter)
	err := c.writeAtomically(path, func(to io.Writer) error {
		if err := source.writeAs(o.format, to); err != nil {
			return err
		}
		return checkFound(o.filter, source.counts.Runs)
	})
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted, so nothing was exported")
	}
	return source.counts, describeTampering(err)
}

// fleetExport writes a file for each namespace, since a pack proves that it is whole for one namespace only.
func (c *cluster) fleetExport(ctx context.Context, directory string, o exportOptions) error {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	pathOf := func(namespace string) string { return filepath.Join(directory, namespace+exportExtensions[o.format]) }
	all, failures := inFleet(ctx, c, withDeleted, func(c *cluster) (*audit.Counts, error) {
		switch counts, err := c.exportFile(ctx, pathOf(c.api.Namespace), o); {
		case errors.Is(err, errNoRun):
			return nil, errSkipNamespace
		case err != nil:
			return nil, err
		default:
			return &counts, nil
		}
	})
	if failures == nil {
		failures = checkFound(o.filter, int64(len(all.Items)))
	}
	if slices.ContainsFunc(all.Items, func(item fleetItem[audit.Counts]) bool { return item.Result != nil }) {
		defer c.noteMissingPayloads(o)
	}
	return printFleet(c, all, failures, func(p *page) {
		p.row(0, "NAMESPACE", "RUNS", "RECORDS", "FILE")
		for _, item := range all.Items {
			if counts := item.Result; counts == nil {
				p.filledRow(0, item.Namespace, unknownCell, unknownCell, "")
			} else {
				p.row(0, item.Namespace, number(counts.Runs), number(counts.Records), pathOf(item.Namespace))
			}
		}
	})
}

func describeTampering(err error) error {
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		return fmt.Errorf("tamper_detected: %w\n%s", err, tamperAdvice)
	}
	return err
}

func (t *trail) writeAs(format string, to io.Writer) error {
	if format == formatPack {
		_, err := io.Copy(to, t)
		return err
	}
	reader, err := t.reader()
	if err != nil {
		return err
	}
	if format == formatCSV {
		return reader.WriteCSV(to)
	}
	return reader.WriteJSONLines(to)
}

// writeAtomically writes a new file that only its owner can read. The file gets its name only once it is complete.
func (e env) writeAtomically(path string, write func(io.Writer) error) error {
	buffered := func(to io.Writer) error {
		buffer := bufio.NewWriterSize(to, 64<<10)
		if err := write(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
	if path == stdinArg {
		return buffered(e.out)
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, and may be the only copy of what it holds; remove it, or choose another name", path)
	}
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(buffered(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
