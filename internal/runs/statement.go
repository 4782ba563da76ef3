package runs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/uplink"
)

// decodePosted reads an agent's own JSON, which the gateway has passed on as it was.
func decodePosted(body json.RawMessage, into any) error {
	if err := canon.Unmarshal(body, into); err != nil {
		return invalid("The request cannot be read: %v.", err)
	}
	return nil
}

// Conclusion is the reply to an agent's own decision. It is recorded whether or not it is accepted.
type Conclusion struct {
	Accepted bool                    `json:"accepted"`
	Reason   *spec.Reason            `json:"reason,omitempty"`
	Record   contract.DecisionRecord `json:"record"`
}

// Decide checks an agent's own decision against its DecisionSpec, and records it.
func (s *Service) Decide(ctx context.Context, gateway Gateway, posted uplink.Posted) (Conclusion, error) {
	var statement authorize.AgentDecision
	c, err := s.resume(ctx, gateway, posted.Scope)
	if err == nil {
		err = decodePosted(posted.Body, &statement)
	}
	if err != nil {
		return Conclusion{}, err
	}
	if reason := statement.Check(c.pin.Pack); reason != nil {
		return Conclusion{}, Refusal(reason)
	}
	if err := c.checkPrecedents(ctx, statement.Precedents); err != nil {
		return Conclusion{}, err
	}
	judgement, _, err := (&attempt{session: c, id: rand.Text(), call: authorize.Call{AgentDecision: &statement}}).decideInTurn(ctx)
	if err != nil {
		return Conclusion{}, err
	}
	conclusion := Conclusion{Accepted: accepted(judgement.Decision), Record: authorize.Record(c.pin, *judgement, nil)}
	if !conclusion.Accepted {
		conclusion.Reason = judgement.Decision.Reason
	}
	return conclusion, nil
}

func accepted(decision authorize.Decision) bool {
	return decision.Verdict == spec.Allow || decision.Verdict == spec.Escalate
}

func (c *session) checkPrecedents(ctx context.Context, cited []string) error {
	for _, id := range cited {
		earlier, err := c.ledger.Projected(ctx, c.Tenant, id)
		if errors.Is(err, ledger.ErrNotFound) || (err == nil && earlier.Shape.Intent != c.run.Intent) {
			return invalid("precedents names %.64q, which is no decision of the intent %s.", id, c.run.Intent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// statedLinks returns the entries that follow an accepted statement: its precedents and exceptions.
func statedLinks(judgement authorize.DecisionPayload) (links []ledger.Content, err error) {
	statement := judgement.Request.Call.AgentDecision
	if statement == nil || !accepted(judgement.Decision) {
		return nil, nil
	}
	add := func(kind record.LinkType, target string) {
		link := record.Link{Type: kind, Decision: judgement.Decision.ID, Target: target, By: judgement.Request.Run.Owner.Agent()}
		content, failure := ledger.NewContent(record.KindLink, link, nil)
		links, err = append(links, content), errors.Join(err, failure)
	}
	for _, precedent := range slices.Compact(slices.Sorted(slices.Values(statement.Precedents))) {
		add(record.LinkPrecedent, precedent)
	}
	for _, exception := range statement.Exceptions {
		add(record.LinkException, exception.Rule)
	}
	return links, err
}
