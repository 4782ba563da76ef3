package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/writ-dev/writ/test/harness"
)

// target is one way to reach the upstream.
type target struct {
	name, database, address string
	front                   front
	processes               []process
}

// call is a request, encoded before the clock starts, and its answer, checked after it stops.
type call struct {
	kind, order string
	request     []byte

	status int
	answer []byte
	took   time.Duration
}

// batch holds each client's calls for one turn.
type batch [][]call

// sample is what some turns took.
type sample struct {
	latencies []time.Duration
	elapsed   time.Duration
	cpu       map[string]time.Duration
}

func (s *sample) add(more sample) {
	s.latencies, s.elapsed = append(s.latencies, more.latencies...), s.elapsed+more.elapsed
	if s.cpu == nil {
		s.cpu = map[string]time.Duration{}
	}
	for name, used := range more.cpu {
		s.cpu[name] += used
	}
}

func (s *sample) rate() float64 { return float64(len(s.latencies)) / s.elapsed.Seconds() }

// each does count jobs, at most limit at a time, and gives up at the first failure.
func each(ctx context.Context, count, limit int, job func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range count {
		group.Go(func() error { return job(ctx, i) })
	}
	return group.Wait()
}

// turn has each client make some calls, one after another.
func (t *target) turn(ctx context.Context, kind string, clients, callsEach int) (sample, error) {
	calls, err := t.prepare(ctx, kind, clients, callsEach)
	if err != nil {
		return sample{}, err
	}
	took, err := t.fire(ctx, calls)
	if err != nil {
		return sample{}, err
	}
	return took, t.finish(ctx, calls)
}

func (t *target) prepare(ctx context.Context, kind string, clients, callsEach int) (batch, error) {
	calls := make(batch, clients)
	return calls, each(ctx, clients, clients, func(ctx context.Context, client int) (err error) {
		calls[client] = make([]call, callsEach)
		for i := 0; i < callsEach && err == nil; i++ {
			calls[client][i], err = t.front.prepare(ctx, client, kind)
		}
		return err
	})
}

// fire is the timed part. A client only writes bytes to its connection and reads the answer, since it shares the cores.
func (t *target) fire(ctx context.Context, calls batch) (sample, error) {
	connections := make([]net.Conn, len(calls))
	for i := range connections {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", t.address)
		if err != nil {
			return sample{}, err
		}
		defer connection.Close()
		connections[i] = connection
	}
	before, err := cpuTimes(t.processes)
	if err != nil {
		return sample{}, err
	}
	began := time.Now()
	err = each(ctx, len(calls), len(calls), func(ctx context.Context, client int) error {
		return converse(ctx, connections[client], calls[client])
	})
	took := sample{elapsed: time.Since(began)}
	if err != nil {
		return sample{}, err
	}
	took.cpu, err = cpuTimes(t.processes)
	for name := range took.cpu {
		took.cpu[name] -= before[name]
	}
	for _, own := range calls {
		for _, c := range own {
			took.latencies = append(took.latencies, c.took)
		}
	}
	return took, err
}

func converse(ctx context.Context, connection net.Conn, calls []call) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	reader := bufio.NewReader(connection)
	for i := range calls {
		c, began := &calls[i], time.Now()
		if _, err := connection.Write(c.request); err != nil {
			return err
		}
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return err
		}
		c.answer, err = io.ReadAll(response.Body)
		c.status, c.took = response.StatusCode, time.Since(began)
		if response.Body.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) finish(ctx context.Context, calls batch) error {
	return each(ctx, len(calls), len(calls), func(ctx context.Context, client int) error {
		for _, c := range calls[client] {
			if err := verify(t.front, c); err != nil {
				return err
			}
		}
		return t.front.release(ctx, client)
	})
}
