package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/writ-dev/writ/test/harness"
)

const callsMode = "calls"

const direct, floor, diy, writ, writMCP = "direct", floorRole, diyRole, "writ", "writ-mcp"

const manyClients = 64

// compare measures Writ, with the refund example as it is, beside the baselines.
func (b *bench) compare(ctx context.Context, database string) (found findings, err error) {
	flags := []string{unlimitedRate}
	profiler, err := harness.FreeAddress()
	if err != nil {
		return found, err
	}
	if b.ProfileDir != "" {
		flags = append(flags, "--pprof-address="+profiler.String())
	}
	r, err := b.startRig(ctx, database, flags...)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	refund, err := r.serveRefund(ctx, "bench")
	if err != nil {
		return found, err
	}
	targets, err := r.startTargets(ctx, b.Targets, refund)
	if err != nil {
		return found, err
	}
	cells, err := b.measure(ctx, b.Clients, targets...)
	if err != nil {
		return found, err
	}
	found.Rows = rowsOf(cells)
	found.compareCalls(database)
	if b.ProfileDir != "" {
		err = b.profile(ctx, r, refund, cells, "http://"+profiler.String())
	}
	return found, err
}

func (r *rig) startTargets(ctx context.Context, names []string, refund *harness.Refund) (targets []*target, err error) {
	for _, name := range names {
		var t *target
		switch name {
		case direct:
			t = r.target(direct, r.upstream.address, plainFront{})
		case floor:
			t, err = r.startFloor(ctx)
		case diy:
			if r.database != postgres {
				continue
			}
			t, err = r.startDIY(ctx)
		default:
			f := newWritFront(refund)
			f.byMCP = name == writMCP
			t = r.writTarget(name, f)
		}
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (f *findings) compareCalls(database string) {
	const latency, rate = 1.2, 1.5
	rival := floor
	if database == postgres {
		rival = diy
	}
	f.latencyRatio(database+"_write_p50", write, writ, floor, latency)
	if ours, theirs := f.find(writ, write, manyClients), f.find(rival, write, manyClients); ours != nil && theirs != nil {
		f.Ratios = append(f.Ratios, atLeast(database+"_write_rate", ours.Rate/theirs.Rate, rate))
	}
	f.latencyRatio(database+"_read_p50", read, writ, floor, latency)
	f.latencyRatio(database+"_mcp_write_p50", write, writMCP, writ, 1.25)
	f.latencyRatio(database+"_mcp_read_p50", read, writMCP, writ, 1.25)
}

// profile gives each of Writ's cells one more turn, so that a profile holds the timed calls and not the gathering of evidence.
func (b *bench) profile(ctx context.Context, r *rig, refund *harness.Refund, cells []*cell, managerURL string) error {
	const length = 4 * time.Second
	address, err := harness.FreeAddress()
	if err != nil {
		return err
	}
	s, err := r.admit(ctx, refund, address)
	if err != nil {
		return err
	}
	host, err := r.host(ctx, s)
	if err != nil {
		return err
	}
	if err := errors.Join(s.accepted(ctx), os.MkdirAll(b.ProfileDir, 0o750)); err != nil {
		return err
	}
	for _, c := range slices.DeleteFunc(cells, func(c *cell) bool { return c.name != writ && c.name != writMCP }) {
		c.address = s.Listen
		calls, err := c.prepare(ctx, c.kind, c.clients, c.callsEach(length))
		if err != nil {
			return err
		}
		var group errgroup.Group
		for name, url := range map[string]string{"manager": managerURL, "gateway": host.url()} {
			group.Go(func() error {
				data, err := send(ctx, http.DefaultTransport, http.MethodGet,
					fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", url, length.Seconds()), nil)
				if err != nil {
					return err
				}
				return os.WriteFile(filepath.Join(b.ProfileDir, fmt.Sprintf("%s-%s.pprof", c, name)), data, 0o600)
			})
		}
		_, err = c.fire(ctx, calls)
		if err := errors.Join(err, group.Wait()); err != nil {
			return err
		}
		if err := c.finish(ctx, calls); err != nil {
			return err
		}
	}
	return nil
}
