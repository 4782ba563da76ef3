package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/client"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// readRecords calls read with the pack that the options name, or else with one that streams from the cluster.
func (c *cluster) readRecords(ctx context.Context, o replayOptions, read func(*audit.Reader, func(audit.Counts)) error) error {
	if o.files.pack != "" {
		return c.readAuditPack(o.files, func(reader *audit.Reader) error { return read(reader, c.progress().report) })
	}
	if o.Decision != "" {
		decision, err := client.Decisions.Get(ctx, c.api, o.Decision)
		if err != nil {
			return err
		}
		o.Run = decision.Spec.Run
	}
	source := c.openTrail(ctx, client.ExportPayloads, o.Filter)
	reader, err := source.reader()
	if err != nil {
		return err
	}
	return read(reader, source.progress.report)
}

// errNoRecords is for an empty selection, which must not pass for a successful replay.
func (o replayOptions) errNoRecords() error {
	if o.files.pack != "" {
		return errNotPacked(o)
	}
	return errors.New("no record matches; list runs, with their traces, with: kubectl get runs.ledger.writ.dev -o wide")
}

// replays sums up the replay of many records.
type replays struct {
	// Result is the worst of the records', or tamper_detected if there is a Problem with the whole.
	Result  replay.Status         `json:"result"`
	Problem string                `json:"problem,omitempty"`
	Counts  map[replay.Status]int `json:"counts"`
	// Unequal holds the first few of each status.
	Unequal []audit.Replayed `json:"unequal,omitempty"`
}

// worstLast orders the results of a replay.
var worstLast = []replay.Status{replay.Equal, replay.Incomplete, replay.Mismatch, replay.TamperDetected}

const listedPerStatus = 50

func (r *replays) add(replayed audit.Replayed) {
	r.Counts[replayed.Status]++
	if replayed.Status != replay.Equal && r.Counts[replayed.Status] <= listedPerStatus {
		r.Unequal = append(r.Unequal, replayed)
	}
	for _, status := range worstLast {
		if r.Counts[status] > 0 {
			r.Result = status
		}
	}
}

func (c *cluster) replayMany(ctx context.Context, o replayOptions) error {
	found := &replays{Counts: map[replay.Status]int{}}
	err := c.readRecords(ctx, o, func(reader *audit.Reader, progress func(audit.Counts)) error {
		for replayed, err := range reader.Replay(ctx, o.Selection) {
			if err != nil {
				return err
			}
			found.add(replayed)
			progress(reader.Counts)
		}
		return nil
	})
	if _, tampered := errors.AsType[*record.TamperError](err); tampered {
		found.Result, found.Problem = replay.TamperDetected, err.Error()
	} else if err != nil {
		return err
	} else if found.Result == "" {
		return o.errNoRecords()
	}
	return c.printCheck(found, found.Result == replay.Equal, func(p *page) { p.replays(found) })
}

func (p *page) replays(found *replays) {
	p.line("Result: %s. No tool was called.", found.Result)
	p.field("Problem", found.Problem)
	for _, status := range worstLast {
		if n := found.Counts[status]; n > listedPerStatus && status != replay.Equal {
			p.field(string(status), fmt.Sprintf("%s, of which the first %d follow", count(n, "record"), listedPerStatus))
		} else if n > 0 {
			p.field(string(status), count(n, "record"))
		}
	}
	for _, r := range found.Unequal {
		title := r.Run
		if r.Decision != "" {
			title = r.Decision + ", entry " + strconv.FormatInt(r.Seq, 10) + " of " + r.Run
		}
		p.section(title + ": " + string(r.Status))
		p.field("Problem", r.Problem)
		for _, difference := range r.Differences {
			p.row(1, cmp.Or(difference.Path, "The whole record"))
			p.row(2, "- "+difference.Recorded)
			p.row(2, "+ "+difference.Replayed)
		}
	}
}

func (c *cluster) whatIf(ctx context.Context, o replayOptions) error {
	candidate, err := c.readCandidate(o)
	if err != nil {
		return err
	}
	var found replay.Comparison
	var runs int64
	err = c.readRecords(ctx, o, func(reader *audit.Reader, progress func(audit.Counts)) (err error) {
		found, runs, err = reader.WhatIf(ctx, o.Selection, candidate, progress)
		return err
	})
	if err != nil {
		return describeTampering(err)
	}
	if runs == 0 {
		return o.errNoRecords()
	}
	return c.printCheck(found, len(found.Groups) == 0, func(p *page) { p.whatIf(found) })
}

func (e env) readCandidate(o replayOptions) (audit.Candidate, error) {
	candidate := audit.Candidate{Published: spec.Ref(o.under)}
	if len(o.candidate) == 0 {
		return candidate, nil
	}
	objects, err := e.readChecked(o.candidate, o.recursive)
	if err == nil {
		err = e.refuseFaultyRules(objects)
	}
	if err != nil {
		return candidate, err
	}
	for _, object := range objects {
		switch {
		case object.Bare:
			return candidate, fmt.Errorf("%s has no bindings, so it cannot decide calls; wrap it with: kubectl writ init", object)
		case object.Pack != nil && (candidate.Pack != nil || o.under != ""):
			return candidate, fmt.Errorf("%s is a second pack to decide under; give one", object)
		case object.Pack != nil:
			candidate.Pack = object.pack
		case object.Capability != nil:
			candidate.Capabilities = append(candidate.Capabilities, object.capability)
		}
	}
	if candidate.Pack == nil && len(candidate.Capabilities) == 0 {
		return candidate, fmt.Errorf("found no ContextPack or Capability in %s", strings.Join(o.candidate, ", "))
	}
	return candidate, nil
}

func (p *page) whatIf(found replay.Comparison) {
	p.line("Under the other pack, %s. No tool was called.", found.Summary())
	for _, group := range found.Groups {
		p.section(fmt.Sprintf("%d %s, %s: %s", group.Count, group.Kind, cmp.Or(group.Capability, "any tool"), group.Pattern))
		for _, call := range found.Examples {
			if call.Pattern == group.Pattern {
				p.row(1, call.Decision, p.relative(metav1.NewTime(call.Time)), strings.Join(call.Subjects, ", "))
			}
		}
	}
}
