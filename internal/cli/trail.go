package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/audit"
)

var trailsResource = ledgerv1.GroupVersion.WithResource("trails")

// The subresources of a Trail.
const (
	trailVerify   = "verify"
	trailExport   = "export"
	trailPayloads = "payloads"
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
		var trail ledgerv1.Trail
		if err := c.get(ctx, target{trailsResource, c.namespace, ""}, &trail); err != nil {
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

// instant is the value of a flag that takes a time.
type instant struct{ time *time.Time }

func (instant) String() string { return "" }
func (instant) Type() string   { return "time" }

func (i instant) Set(text string) error {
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
	cmd.Flags().Var(instant{&filter.Since}, "since", "only the runs that opened at this date or time, or later")
	cmd.Flags().Var(instant{&filter.Until}, "until", "only the runs that opened before this date or time")
	cmd.Flags().StringVar(&filter.Run, "run", "", "only this run")
	cmd.Flags().StringVar(&filter.Trace, "trace", "", "only the runs of this trace")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if filter.Run = objectName(filter.Run); !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
			return errors.New("--since must be before --until")
		}
		return nil
	}
}

// checkFound keeps a mistyped name from passing for a run with nothing wrong.
func checkFound(filter audit.Filter, runs int64) error {
	if runs == 0 && filter.Run+filter.Trace != "" {
		return errors.New("no run matches; list them, with their traces, with: kubectl get runs.ledger.writ.dev -o wide")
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

// trail reads the lines of a pack from the cluster, a page at a time.
type trail struct {
	ctx      context.Context
	cluster  *cluster
	target   target
	request  ledgerv1.TrailRequest
	progress *progress

	lines     bytes.Reader
	counts    audit.Counts
	recovered time.Time
	ended     bool
}

func (c *cluster) openTrail(ctx context.Context, subresource string, filter audit.Filter) *trail {
	return &trail{
		ctx: ctx, cluster: c, target: target{trailsResource, c.namespace, subresource}, progress: c.progress(),
		request: ledgerv1.TrailRequest{Since: metav1.NewMicroTime(filter.Since), Until: metav1.NewMicroTime(filter.Until), Run: filter.Run, Trace: filter.Trace},
	}
}

func (t *trail) Read(into []byte) (int, error) {
	for t.lines.Len() == 0 {
		if t.ended {
			return 0, io.EOF
		}
		if err := t.turn(); err != nil {
			return 0, err
		}
	}
	return t.lines.Read(into)
}

func (t *trail) turn() error {
	var page ledgerv1.TrailPage
	t.request.SetGroupVersionKind(ledgerv1.GroupVersion.WithKind("TrailRequest"))
	if err := t.cluster.post(t.ctx, t.target, t.request, &page); err != nil {
		return err
	}
	if page.Problem != "" {
		return &record.TamperError{Problem: page.Problem}
	}
	t.lines.Reset(page.Data)
	t.counts = audit.Counts{Runs: page.Runs, Entries: page.Entries, Records: page.Records, Erased: page.Erased}
	t.request, t.recovered, t.ended = ledgerv1.TrailRequest{Continue: page.Continue}, page.Recovered.Time, page.Continue == nil
	t.progress.report(t.counts)
	return nil
}

// reader takes the manager's word for its keys, as for all else that it answers.
func (t *trail) reader() (*audit.Reader, error) {
	reader, err := audit.NewReader(t, nil)
	if err != nil {
		return nil, fmt.Errorf("reading the records of %s: %w", t.cluster.namespace, err)
	}
	reader.TrustOwnKey()
	return reader, nil
}
