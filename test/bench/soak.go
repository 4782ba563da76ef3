package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	gatewayBoundMiB = 50
	// growthBound leaves room for the garbage collector's swings.
	growthBound = 1.1
	soakSamples = 30
)

// footprint is resident memory at one moment of a soak.
type footprint struct {
	Database string  `json:"database"`
	Seconds  float64 `json:"seconds"`
	Calls    int     `json:"timed_calls"`
	Manager  float64 `json:"manager_mib"`
	Gateway  float64 `json:"gateway_mib"`
}

// soak keeps one gateway as busy as it can be, by both fronts.
func (b *bench) soak(ctx context.Context, database string) (found findings, err error) {
	r, err := b.startRig(ctx, database, unlimitedRate)
	if err != nil {
		return found, err
	}
	defer func() { err = r.stop(err) }()
	refund, err := r.serveRefund(ctx, "soak")
	if err != nil {
		return found, err
	}
	targets, err := r.startTargets(ctx, []string{writ, writMCP}, refund)
	if err != nil {
		return found, err
	}
	var cells []*cell
	for _, t := range targets {
		for _, kind := range b.Kinds {
			cells = append(cells, &cell{target: t, kind: kind, clients: slices.Max(b.Clients)})
		}
	}

	var manager, gateway gauge
	began, turn, calls := time.Now(), 0, 0
	for i := range soakSamples {
		for ; time.Since(began) < b.Duration/soakSamples*time.Duration(i+1); turn++ {
			took, err := cells[turn%len(cells)].take(ctx, b.Slice)
			if err != nil {
				return found, err
			}
			calls += len(took.latencies)
		}
		if err := errors.Join(manager.read(r.Manager.PID()), gateway.read(refund.Gateway.PID())); err != nil {
			return found, err
		}
		now := footprint{database, time.Since(began).Seconds(), calls, manager.readings[i], gateway.readings[i]}
		fmt.Fprintf(b.out, "%5.0f s  %8d calls  manager %4.0f MiB  gateway %3.0f MiB\n", now.Seconds, now.Calls, now.Manager, now.Gateway)
		found.Memory = append(found.Memory, now)
	}
	key := database + "_soak_"
	found.Ratios = []figure{
		atMost(key+"manager_growth", manager.growth(), growthBound), atMost(key+"gateway_growth", gateway.growth(), growthBound),
	}
	found.Figures = []figure{
		atMost(key+"manager_peak_mib", manager.peak, managerBoundMiB), atMost(key+"gateway_peak_mib", gateway.peak, gatewayBoundMiB),
	}
	return found, nil
}

// gauge follows one process's resident memory.
type gauge struct {
	readings []float64
	peak     float64
}

func (g *gauge) read(pid int) error {
	now, peak, err := resident(pid)
	g.readings, g.peak = append(g.readings, now), peak
	return err
}

// growth sets the last third of the readings against the middle one. In the first, caches fill.
func (g *gauge) growth() float64 {
	third := len(g.readings) / 3
	return median(g.readings[2*third:]) / median(g.readings[third:2*third])
}
