package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/core/record"
)

func keysCommand(c *cluster) *cobra.Command {
	return c.bind(&cobra.Command{
		Use:   "keys",
		Short: "Print the public keys that verify the ledger",
		Long: `Print every key that has signed the ledger, in PEM. Keep them where those who
run the cluster cannot change them. Any one verifies the audit packs that are
exported from then on, however often keys rotate.`,
		Example: `  kubectl writ keys > writ.pem`,
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, _ []string) error {
		trail, err := client.Trails.Get(ctx, c.api, c.api.Namespace)
		if err != nil {
			return err
		}
		if c.output != "" {
			return c.print(trail, nil)
		}
		keys, err := audit.ParseKeys([]byte(trail.PublicKeys))
		if err == nil {
			_, err = c.out.Write(audit.EncodeKeys(keys))
		}
		return err
	})
}

// timeFlag is a flag that takes a date or a time.
type timeFlag struct{ time *time.Time }

func (timeFlag) String() string { return "" }
func (timeFlag) Type() string   { return "time" }

func (i timeFlag) Set(text string) error {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if parsed, err := time.Parse(layout, text); err == nil {
			*i.time = parsed.UTC()
			return nil
		}
	}
	return errors.New("use a date in UTC such as 2026-07-01, or a time such as 2026-07-01T09:00:00+02:00")
}

var filterFlags = []string{"since", "until", "run", "trace"}

func addFilterFlags(cmd *cobra.Command, filter *audit.Filter) {
	cmd.Flags().Var(timeFlag{&filter.Since}, "since", "only the runs that opened at this date or time, or later")
	cmd.Flags().Var(timeFlag{&filter.Until}, "until", "only the runs that opened before this date or time")
	cmd.Flags().StringVar(&filter.Run, "run", "", "only this run")
	cmd.Flags().StringVar(&filter.Trace, "trace", "", "only the runs of this trace")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		filter.Run = objectName(filter.Run)
		if !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
			return errors.New("--since must be before --until")
		}
		return nil
	}
}

var errNoRun = errors.New("no run matches; list them, with their traces, with: kubectl get runs.ledger.writ.dev -o wide")

// checkFound fails if a run or trace matched nothing, so that a mistyped name does not pass as verified.
func checkFound(filter audit.Filter, runs int64) error {
	if runs == 0 && filter.Run+filter.Trace != "" {
		return errNoRun
	}
	return nil
}

// progress says on standard error how far a long job has come.
type progress struct {
	cluster *cluster
	last    time.Time
}

func (c *cluster) progress() *progress { return &progress{c, c.now()} }

func (p *progress) report(counts audit.Counts) {
	if now := p.cluster.now(); now.Sub(p.last) >= 2*time.Second {
		p.last = now
		p.cluster.notice("%s so far", recordsAndRuns(counts))
	}
}

func recordsAndRuns(counts audit.Counts) string {
	return count(int(counts.Records), "record") + " of " + count(int(counts.Runs), "run")
}

// trail reads the file of a pack from the cluster, a page at a time.
type trail struct {
	ctx      context.Context
	cluster  *cluster
	action   client.TrailAction
	progress *progress
	// next waits for the next page, which is fetched while the one before it is read.
	next func() (ledgerv1.TrailPage, error)

	page      bytes.Reader
	counts    audit.Counts
	recovered time.Time
	ended     bool
}

func (c *cluster) openTrail(ctx context.Context, action client.TrailAction, filter audit.Filter) *trail {
	t := &trail{ctx: ctx, cluster: c, action: action, progress: c.progress()}
	t.prepare(ledgerv1.TrailRequest{
		Since: metav1.NewMicroTime(filter.Since), Until: metav1.NewMicroTime(filter.Until), Run: filter.Run, Trace: filter.Trace,
	})
	return t
}

func (t *trail) prepare(request ledgerv1.TrailRequest) {
	api := t.cluster.api
	request.Gzip = true
	t.next = sync.OnceValues(func() (ledgerv1.TrailPage, error) { return t.action.Post(t.ctx, api, api.Namespace, request) })
}

func (t *trail) Read(into []byte) (int, error) {
	for t.page.Len() == 0 {
		if t.ended {
			return 0, io.EOF
		}
		if err := t.nextPage(); err != nil {
			return 0, err
		}
	}
	return t.page.Read(into)
}

func (t *trail) nextPage() error {
	page, err := t.next()
	if err != nil {
		return err
	}
	if page.Problem != "" {
		return &record.TamperError{Problem: page.Problem}
	}
	if len(page.Data) > 0 {
		return errors.New("the manager is of an earlier release than this plugin; use the plugin of its release, or upgrade it")
	}
	t.page.Reset(page.GzipData)
	t.counts = audit.Counts{Runs: page.Runs, Entries: page.Entries, Records: page.Records, Erased: page.Erased}
	if t.recovered, t.ended = page.Recovered.Time, page.Continue == nil; !t.ended {
		t.prepare(ledgerv1.TrailRequest{Continue: page.Continue})
		go t.next() //nolint:errcheck // The next call gets the same results.
	}
	t.progress.report(t.counts)
	return nil
}

// reader trusts the keys in the stream. They come from the manager, like every other reply.
func (t *trail) reader() (*audit.Reader, error) {
	var reader *audit.Reader
	lines, err := gzip.NewReader(t)
	if err == nil {
		reader, err = audit.NewReader(lines, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the records of %s: %w", t.cluster.api.Namespace, err)
	}
	reader.TrustOwnKey()
	return reader, nil
}
