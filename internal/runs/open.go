package runs

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// Hello accepts a gateway, even before its Release exists or serves, so that pods can start in any order.
func (s *Service) Hello(ctx context.Context, gateway Gateway, _ uplink.Scope) (uplink.Hello, error) {
	hello := uplink.Hello{Release: gateway.Release}
	history, err := s.ledger.History(ctx, gateway.Tenant, gateway.Release)
	serving := promotion.Serving(history)
	if err != nil || serving == nil {
		return hello, err
	}
	hello.Pin = serving.Digest
	pin, err := s.ledger.Pin(ctx, gateway.Tenant, serving.Digest)
	if err != nil {
		return hello, err
	}
	return hello, gateway.supports(pin)
}

// Open opens a run under the serving pin.
func (s *Service) Open(ctx context.Context, gateway Gateway, request uplink.OpenRequest) (uplink.Run, error) {
	c, err := s.begin(ctx, gateway, uplink.Scope{UserToken: request.UserToken})
	if err != nil {
		return uplink.Run{}, err
	}
	if c.run != nil {
		// A wake is its Job's one run, and its mandate alone sets its bounds.
		return c.get(ctx)
	}
	compiled, err := c.draft(ctx, authorize.Proposal{Request: request.Request, SafetyMode: request.SafetyMode, Budget: request.Budget})
	switch {
	case err != nil:
	case c.pin.Pack.Memory != nil:
		compiled, err = c.createRemembering(ctx)
	default:
		err = c.create(ctx)
	}
	if err != nil {
		return uplink.Run{}, err
	}
	return c.view(c.run.OpenedAt, compiled), nil
}

// draft makes the session's run without storing it.
func (c *session) draft(ctx context.Context, proposal authorize.Proposal) (*contract.CompiledContext, error) {
	environment, err := canon.Digest(c.release.Environment)
	if err != nil {
		return nil, err
	}
	now, err := c.ledger.Now(ctx)
	if err != nil {
		return nil, err
	}
	run, opening, compiled, reason := authorize.Open(c.pin, model.Run{
		ID: model.Name("run", rand.Text()), Owner: c.owner(), OpenedAt: now,
		Environment: environment, Containment: c.release.Containment.Effective(),
	}, c.user, proposal)
	if reason != nil {
		return nil, Refusal(reason)
	}
	c.run, c.opening = &ledger.Run{Tenant: c.Tenant, Run: *run}, opening
	return compiled, nil
}

// create stores the drafted run.
func (c *session) create(ctx context.Context) error {
	step, err := c.newOpenStep(ctx, c.run.OpenedAt, "")
	if err == nil {
		err = c.ledger.Commit(ctx, step)
	}
	if err == nil {
		c.recall.add(c.run, c.opening)
	}
	return err
}

// store creates the session's run.
func (c *session) store(ctx context.Context, tx *ledger.Tx, group string) error {
	step, err := c.newOpenStep(ctx, tx.Now, group)
	if err != nil {
		return err
	}
	return step.Write(tx)
}

// openStep stores a run that depends on nothing in the ledger.
type openStep struct {
	run     *ledger.Run
	group   string
	content ledger.Content
}

func (c *session) newOpenStep(ctx context.Context, now time.Time, group string) (openStep, error) {
	open, err := c.ledger.OpenRuns(ctx, c.Tenant, now)
	if err != nil {
		return openStep{}, err
	}
	if open >= c.limiter.OpenRuns {
		return openStep{}, overLimit("open_runs", c.limiter.OpenRuns, "open runs", "Close the runs that are done, or wait for them to expire.")
	}
	c.run.Progress = c.run.Inherited
	content, err := ledger.NewContent(record.KindOpen, c.run.Run, c.opening)
	return openStep{c.run, group, content}, err
}

func (openStep) Read(ledger.Reader)          {}
func (openStep) Durable() bool               { return true }
func (s openStep) Write(tx *ledger.Tx) error { return tx.CreateRun(s.run, s.group, s.content) }

func (c *session) view(now time.Time, compiled *contract.CompiledContext) uplink.Run {
	run := c.run
	return uplink.Run{
		State: run.State(run.Progress, now), ExpiresAt: run.Deadline(run.Progress),
		RunContext: authorize.RunContext(&run.Run, c.user, run.Progress, now), CompiledContext: compiled,
	}
}

// Tools returns the manifest of a run, or of the run that a call would join or open.
func (s *Service) Tools(ctx context.Context, gateway Gateway, scope uplink.Scope) (uplink.Tools, error) {
	c, err := s.begin(ctx, gateway, scope)
	if err != nil {
		return uplink.Tools{}, err
	}
	tools := uplink.Tools{Tools: []uplink.Tool{}}
	if c.run == nil {
		tools.KeptRun, err = c.previewGroup(ctx, scope)
	} else {
		err = c.ledger.View(ctx, c.reload)
	}
	if err != nil {
		return uplink.Tools{}, err
	}
	tools.Pin = c.pin.Digest
	manifest := authorize.Manifest(c.pin, &c.run.Run, c.opening)
	for _, tool := range manifest {
		definition := tool.Capability.Spec
		tools.Tools = append(tools.Tools, uplink.Tool{
			Name: tool.Name, Capability: tool.ID, Description: definition.Description,
			InputSchema: definition.InputSchema, OutputSchema: definition.OutputSchema, Risk: definition.Risk,
		})
	}
	if tool := describeRepeat(c.pin, manifest); tool != nil {
		tools.Tools = append(tools.Tools, *tool)
	}
	for _, b := range builtins() {
		if tool := b.offered(c.pin); tool != nil && c.run.Grant.Covers(tool.Capability) {
			tools.Tools = append(tools.Tools, *tool)
		}
	}
	return tools, nil
}
