package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/writ-dev/writ/test/harness"
)

const managerBoundMiB = 512

// setUpAtOnce is how many objects are created at a time.
const setUpAtOnce = 8

// fleet is many gateways of one manager, in one process.
type fleet struct {
	*rig
	host     server
	sidecars []sidecar
	agents   []harness.Agent
	evidence []string
}

func (b *bench) fleet(ctx context.Context, database string) (found findings, err error) {
	r, err := b.startRig(ctx, database)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	f := &fleet{rig: r}
	if err := f.enlist(ctx, b.Releases, b.Gateways); err != nil {
		return found, err
	}
	var highest float64
	for _, phase := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"connect", f.connect},
		{"work", func(ctx context.Context) error { return f.work(ctx, b.Duration) }},
		{"reconnect", f.reconnect},
		{"manager_restart", f.restartManager},
	} {
		began := time.Now()
		if err := phase.run(ctx); err != nil {
			return found, fmt.Errorf("%s: %w", phase.name, err)
		}
		now, peak, err := resident(r.Manager.PID())
		if err != nil {
			return found, err
		}
		highest = max(highest, peak)
		key := database + "_fleet_" + phase.name
		found.Figures = append(found.Figures,
			figure{Key: key + "_seconds", Value: time.Since(began).Seconds()}, figure{Key: key + "_manager_mib", Value: now})
	}
	found.Figures = append(found.Figures, atMost(database+"_fleet_manager_peak_mib", highest, managerBoundMiB))
	return found, nil
}

// enlist creates the Releases and their pods. No two packs are equal, so the manager can share nothing between them.
func (f *fleet) enlist(ctx context.Context, releases, gateways int) error {
	refunds := make([]*harness.Refund, releases)
	err := each(ctx, releases, setUpAtOnce, func(ctx context.Context, i int) (err error) {
		if refunds[i], err = f.newRefund(ctx, fmt.Sprint("team-", i)); err != nil {
			return err
		}
		if err := editDocument(refunds[i], "Example Shop", fmt.Sprint("Shop ", i)); err != nil {
			return err
		}
		return f.create(ctx, refunds[i])
	})
	if err != nil {
		return err
	}
	free, err := harness.FreeAddress()
	if err != nil {
		return err
	}
	f.sidecars, f.agents, f.evidence = make([]sidecar, gateways), make([]harness.Agent, gateways), newWritFront(refunds[0]).evidence
	return each(ctx, gateways, setUpAtOnce, func(ctx context.Context, i int) (err error) {
		// There are more loopback addresses than free ports.
		address := &net.TCPAddr{IP: net.IPv4(127, byte(1+i>>16), byte(i>>8), byte(i)), Port: free.Port}
		f.sidecars[i], err = f.admit(ctx, refunds[i%releases], address)
		f.agents[i] = f.sidecars[i].agent(refunds[i%releases])
		return err
	})
}

func (f *fleet) connect(ctx context.Context) (err error) {
	if f.host, err = f.rig.host(ctx, f.sidecars...); err != nil {
		return err
	}
	return accepted(ctx, f.sidecars)
}

func accepted(ctx context.Context, sidecars []sidecar) error {
	return each(ctx, len(sidecars), setUpAtOnce, func(ctx context.Context, i int) error { return sidecars[i].accepted(ctx) })
}

// work has each gateway refund one order, at even intervals over the time given. The rest of the time they idle.
func (f *fleet) work(ctx context.Context, length time.Duration) error {
	return each(ctx, len(f.agents), len(f.agents), func(ctx context.Context, i int) error {
		if err := pause(ctx, length/time.Duration(len(f.agents))*time.Duration(i+1)); err != nil {
			return err
		}
		run, err := f.agents[i].Open(ctx, harness.OpenRequest{})
		if err != nil {
			return err
		}
		if err := callAll(ctx, run, refundCalls(f.evidence)); err != nil {
			return err
		}
		return closeRun(ctx, run)
	})
}

// reconnect drops every connection, and has all gateways say hello in the same instant.
func (f *fleet) reconnect(ctx context.Context) error {
	f.host.Kill()
	if err := f.host.Start(ctx); err != nil {
		return err
	}
	return accepted(ctx, f.sidecars)
}

// restartManager has every gateway's agent ask a manager with cold caches for a run, all at once, until each has one.
func (f *fleet) restartManager(ctx context.Context) error {
	if err := f.Manager.Restart(ctx); err != nil {
		return err
	}
	return each(ctx, len(f.agents), len(f.agents), func(ctx context.Context, i int) error {
		return harness.Eventually(ctx, "a run", func(ctx context.Context) error {
			_, err := f.agents[i].Open(ctx, harness.OpenRequest{})
			return err
		})
	})
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
