package releases

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/uplink"
)

// CodeRefused is the code of a command that the Release's history does not allow.
const CodeRefused = "command_refused"

// Command is what a person asks of a Release. Each returns the events that it
// added: none if there was nothing to do. A refusal is an *uplink.Error.
type Command struct {
	Key
	// Pin names a pin as promotion.Find takes it. An override needs the whole digest.
	Pin string
	// By is who the API server authenticated.
	By     string
	Reason string
}

func refuse(status int, format string, args ...any) error {
	return &uplink.Error{Status: status, Reason: spec.Reason{Code: CodeRefused, Message: fmt.Sprintf(format, args...)}}
}

// pinChange returns the events that a person's command on a pin adds to a history.
type pinChange func(history []promotion.Event, pin, by, reason string) ([]promotion.Event, error)

// command changes which pins may serve, unless that has changed since the person was shown it.
func (s *Service) command(ctx context.Context, c Command, change pinChange) ([]promotion.Event, error) {
	return s.commandOn(ctx, c, change, func(history []promotion.Event) error {
		return ledger.CheckVersion(ctx, "What Release "+c.Name+" serves", ledger.HistoryVersion(history))
	})
}

// commandOn is command for any object that changes only with the history. unchanged checks its version.
func (s *Service) commandOn(ctx context.Context, c Command, change pinChange, unchanged func([]promotion.Event) error) ([]promotion.Event, error) {
	if len(c.Reason) > runs.MaxReasonBytes {
		return nil, refuse(http.StatusBadRequest, "The reason may hold at most %d bytes.", runs.MaxReasonBytes)
	}
	return s.amend(ctx, c.Key, func(history []promotion.Event) ([]promotion.Event, error) {
		if err := unchanged(history); err != nil {
			return nil, err
		}
		events, err := change(history, c.Pin, c.By, c.Reason)
		if _, worded := errors.AsType[*uplink.Error](err); err != nil && !worded {
			err = refuse(http.StatusConflict, "Release %s: %v.", c.Name, err)
		}
		return events, err
	})
}

// Withdraw takes a pin out of service. When it returns, the pin's runs can
// claim nothing more, and its pending approvals are void.
func (s *Service) Withdraw(ctx context.Context, c Command) ([]promotion.Event, error) {
	return s.command(ctx, c, promotion.Withdraw)
}

// RollBackTo withdraws every pin that has served since this one.
func (s *Service) RollBackTo(ctx context.Context, c Command) ([]promotion.Event, error) {
	return s.command(ctx, c, promotion.RollBackTo)
}

// Reinstate lifts a withdrawal.
func (s *Service) Reinstate(ctx context.Context, c Command) ([]promotion.Event, error) {
	return s.command(ctx, c, promotion.Reinstate)
}

// Override lets the pin on trial serve whatever its gates say.
func (s *Service) Override(ctx context.Context, c Command) ([]promotion.Event, error) {
	approvers, err := s.trialApprovers(ctx, c.Key)
	if err != nil {
		return nil, err
	}
	return s.command(ctx, c, func(history []promotion.Event, pin, by, reason string) ([]promotion.Event, error) {
		return promotion.Override(history, pin, approvers, by, reason)
	})
}

func (s *Service) trialApprovers(ctx context.Context, key Key) (*spec.Gate, error) {
	history, err := s.History(ctx, key)
	if trial := promotion.Current(history); trial != nil {
		return s.Approvers(ctx, key.Namespace, trial.Gates)
	}
	return nil, err
}

// agents returns the usernames of the service accounts that a Release has ever listed.
func agents(key Key, history []promotion.Event) []string {
	var names []string
	for _, event := range history {
		if event.Environment != nil {
			for _, account := range event.Environment.Release.ServiceAccounts {
				names = append(names, model.Owner{Namespace: key.Namespace, ServiceAccount: account}.Agent())
			}
		}
	}
	return names
}

// Score takes an evaluator's scores for a pack that has been published. Its digest may be left out.
func (s *Service) Score(ctx context.Context, key Key, scores promotion.Scores, by string) ([]promotion.Event, error) {
	version, err := scores.Pack.Parse()
	if err = errors.Join(err, scores.Check()); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v.", err)
	}
	digest, err := s.ledger.Published(ctx, key.Tenant, ledger.KindPack, version)
	if err != nil {
		return nil, err
	}
	if digest == "" || (version.Digest != "" && version.Digest != digest) {
		return nil, refuse(http.StatusNotFound, "No ContextPack in %s is %s; apply it first.", key.Namespace, scores.Pack)
	}
	version.Digest = digest
	scores.Pack = version.Exact()
	return s.amend(ctx, key, func(history []promotion.Event) ([]promotion.Event, error) {
		switch {
		case len(history) == 0:
			return nil, refuse(http.StatusNotFound, "There is no Release %s in %s.", key.Name, key.Namespace)
		case slices.Contains(agents(key, history), by):
			return nil, refuse(http.StatusForbidden, "%s is an agent of this Release, and may not score it.", by)
		}
		return []promotion.Event{{Kind: promotion.Scored, Scores: &scores, By: by}}, nil
	})
}

// Sign counts a ballot on a request for a sign-off: an approval whose Promotes is set.
func (s *Service) Sign(ctx context.Context, release string, ballot runs.Ballot) error {
	key := Key{Tenant: ballot.Tenant, Namespace: ballot.Namespace, Name: release}
	approvers, err := s.trialApprovers(ctx, key)
	if err != nil {
		return err
	}
	now, err := s.ledger.Now(ctx)
	if err != nil {
		return err
	}
	vote := ballot.Vote(now)
	_, err = s.commandOn(ctx, Command{Key: key, Reason: ballot.Reason}, func(history []promotion.Event, _, _, _ string) ([]promotion.Event, error) {
		events, refused := promotion.Sign(history, ballot.Approval, approvers, agents(key, history), vote, ballot.Shown)
		if refused != nil {
			return nil, runs.Refusal(refused)
		}
		return events, nil
	}, func([]promotion.Event) error {
		return s.ledger.View(ctx, func(tx *ledger.Tx) error {
			request, err := tx.Approval(key.Tenant, ballot.Approval)
			if err != nil && !errors.Is(err, ledger.ErrNotFound) {
				return err
			}
			return ledger.CheckVersion(ctx, ballot.Approval, ledger.ApprovalVersion(request))
		})
	})
	return err
}
