package runs

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// CodeConversationRequired means that a call names no run, and lacks the id by which its pack groups calls.
const CodeConversationRequired = "conversation_required"

// group is the calls that name no run and share one, which Writ opens for them and replaces when it ends.
type group struct {
	by spec.GroupBy
	// key is empty if the call lacks the id that it is grouped by.
	key                string
	traceID, sessionID string
	// latest has the ID and Progress of the group's latest run, if it has had one.
	latest ledger.Run
}

// isConversation reports whether the calls are those of one session or trace.
func (g *group) isConversation() bool { return g.by != spec.GroupByUser }

// isTied reports whether a tool, such as a login, has tied the group's latest run to a subject.
func (g *group) isTied() bool { return len(g.latest.Progress.Subjects) > 0 }

func (c *session) newGroup(by spec.GroupBy, scope uplink.Scope) *group {
	g := &group{by: by}
	switch by {
	case spec.GroupByTrace:
		g.traceID = scope.TraceID
	case spec.GroupBySession:
		g.sessionID = scope.SessionID
	}
	parts := []string{authorize.OwnerFor(c.owner(), c.pin.Pack, c.user).Key(), g.traceID, g.sessionID}
	switch {
	case g.isConversation() && g.traceID == "" && g.sessionID == "":
		return g
	case !g.isConversation() && c.user == nil:
		// With no user to tell callers apart, the pod does, so that one pod cannot spend the budget of all.
		parts = append(parts, c.Pod)
	}
	g.key = model.Digest(parts...)
	return g
}

// join puts a call that names no run in the run of its group, opening one if need be.
func (c *session) join(ctx context.Context, scope uplink.Scope) error {
	for {
		g, joined, err := c.findGroup(ctx, scope)
		switch {
		case err != nil:
			return err
		case joined:
			return c.checkGroupCallLimit(g)
		case g.key == "":
			return c.conversationRequired(g.by)
		}
		// On a conflict another call has opened the run, which the next pass joins.
		if err := c.openFor(ctx, g); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// findGroup returns a call's group, and joins its run if that still takes calls.
func (c *session) findGroup(ctx context.Context, scope uplink.Scope) (g *group, joined bool, err error) {
	groups := []*group{c.newGroup(authorize.GroupBy(c.pin.Pack, c.user), scope)}
	if groups[0].by != spec.GroupBySession && scope.SessionID != "" {
		// The session may have begun under a pack that grouped by session.
		groups = []*group{c.newGroup(spec.GroupBySession, scope), groups[0]}
	}
	err = c.ledger.Peek(ctx, func(r ledger.Reader) {
		for _, g := range groups {
			r.GroupRun(c.Tenant, g.key, &g.latest)
		}
	})
	if err != nil {
		return nil, false, err
	}
	for _, g = range groups {
		if joined, err = c.joinLatest(ctx, g, scope.UserToken); joined || err != nil || g.isTied() {
			break
		}
	}
	return g, joined, err
}

// joinLatest joins a group's latest run, if that still takes calls. A promotion does not end
// the run of a conversation, or one that is tied. A rollback ends every run of its pin.
func (c *session) joinLatest(ctx context.Context, g *group, token string) (bool, error) {
	if g.latest.ID == "" || g.latest.Progress.Closed {
		return false, nil
	}
	joined := *c
	if err := joined.recallRun(ctx, g.latest.ID); err != nil {
		return false, err
	}
	if joined.opening == nil || !authorize.ServesGroup(&joined.run.Run, g.latest.Progress, c.ledger.GuessNow()) {
		return false, nil
	}
	if joined.run.Pin != c.pin.Digest {
		if !g.isConversation() && !g.isTied() {
			return false, nil
		}
		if usable, err := joined.enterEarlierPin(ctx, token); !usable || err != nil {
			return false, err
		}
	}
	*c = joined
	return true, nil
}

// enterEarlierPin moves the session from the serving pin to that of its run, and reports whether that can still be used.
func (c *session) enterEarlierPin(ctx context.Context, token string) (bool, error) {
	history, err := c.ledger.History(ctx, c.Tenant, c.Release)
	if err != nil || promotion.Withdrawal(history, c.run.Pin) != nil {
		return false, err
	}
	// The pin says which of the token's claims are read.
	err = c.enter(ctx, uplink.Scope{RunID: c.run.ID, UserToken: token})
	if err == nil {
		err = c.requireControls(ctx)
	}
	if err == nil {
		err = c.supports(c.pin)
	}
	if refused, ok := errors.AsType[*uplink.Error](err); ok && refused.Status < http.StatusInternalServerError {
		return false, nil
	}
	return err == nil, err
}

// openFor opens a group's next run, or returns ledger.ErrConflict if it has gained one since it was read.
func (c *session) openFor(ctx context.Context, g *group) error {
	request := contract.InvokeRequest{SessionID: g.sessionID}
	request.Trace.TraceID = g.traceID
	if _, err := c.draft(ctx, authorize.Proposal{Request: request}); err != nil {
		return err
	}
	err := c.write(ctx, func(tx *ledger.Tx) error {
		switch latest, err := tx.GroupRun(c.Tenant, g.key); {
		case errors.Is(err, ledger.ErrNotFound):
		case err != nil:
			return err
		case latest.ID != g.latest.ID:
			return ledger.ErrConflict
		case g.isConversation() || authorize.ServesGroup(&latest.Run, latest.Progress, tx.Now):
			// A conversation outlives its runs. A user's calls start afresh, unless a change of pin cut their run short.
			c.run.Inherited = authorize.CarryOver(latest.Progress, c.pin.Pack)
		}
		return c.store(ctx, tx, g.key)
	})
	if err == nil {
		c.recall.add(c.run, c.opening)
	}
	return err
}

func (c *session) conversationRequired(by spec.GroupBy) error {
	how := `keep the Mcp-Session-Id that initialize returns, or set _meta["writ.dev/session"] to an id of the conversation`
	if by == spec.GroupByTrace {
		how = "send a W3C traceparent, as a header or in _meta"
	}
	return failure(http.StatusBadRequest, CodeConversationRequired,
		"Nothing was sent, and calling again will not help. Tell the user that the agent's developer must "+how+", or name a run.",
		"%s keeps each %s in a run of its own (runs.groupBy), and this call has no %s id.", c.pin.Pack.Version, by, by)
}

func (c *session) checkGroupCallLimit(g *group) error {
	err := checkCallLimit(g.latest.Progress)
	if refused, ok := errors.AsType[*uplink.Error](err); ok {
		refused.Fix = c.renewalAdvice()
	}
	return err
}

// adviseRenewal tells the caller of a spent group run, who cannot open another, when to call again.
// It is no part of the decision, which does not know how a call found its run.
func (a *attempt) adviseRenewal(answer *uplink.Answer) {
	if a.grouped && answer.Reason.Code == authorize.CodeBudgetExhausted {
		reason := *answer.Reason
		reason.Fix, answer.Reason = a.renewalAdvice(), &reason
	}
}

func (c *session) renewalAdvice() string {
	at := c.run.RenewsAt().Truncate(time.Second).Add(time.Second)
	return "Tell the user what is left undone. A new run, with a new budget, takes calls from " + at.UTC().Format(time.RFC3339) + "."
}

// previewGroup puts the session in the run that a call would join or open, and stores nothing.
// It returns that run's ID if the run was kept from before a promotion.
func (c *session) previewGroup(ctx context.Context, scope uplink.Scope) (keptRun string, err error) {
	serving := c.pin.Digest
	_, joined, err := c.findGroup(ctx, scope)
	if err == nil && !joined {
		_, err = c.draft(ctx, authorize.Proposal{})
	}
	if err == nil && c.pin.Digest != serving {
		keptRun = c.run.ID
	}
	return keptRun, err
}
