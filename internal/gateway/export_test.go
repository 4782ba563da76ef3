package gateway

import (
	"context"
	"time"
)

// WaitingForMemory counts the calls that wait for it.
func (g *Gateway) WaitingForMemory() int { return g.memory.Waiting() }

// SetKeepAlivePeriod must be called while no MCP request is in flight.
func (g *Gateway) SetKeepAlivePeriod(period time.Duration) { g.keepAlivePeriod = period }

// PollRuns does at once what the gateway does every runPollPeriod.
func (g *Gateway) PollRuns(ctx context.Context) { g.pollRuns(ctx) }
