package runs

import (
	"cmp"
	"context"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// settleStep is a result on its way into the ledger.
type settleStep struct {
	*CallDetails
	pin         *pack.Pin
	observation *authorize.Observation
	given       authorize.SettlementPayload
	// allowed, if it is set, says in the transaction why the write's operation cannot take it.
	allowed func(model.Operation, time.Time) error
	// command is that of the person who resolves the write, if one does.
	command ledger.Command

	// The rest is as the step finds and leaves it.
	last       int64
	before     record.Head
	current    ledger.Run
	standing   authorize.Facts
	transcript authorize.SettlementPayload
	changes    authorize.Changes
}

// conclude settles an account with a transcript that has its result, or returns
// ledger.ErrConflict if something else has settled it since it was read.
func (s *Service) conclude(ctx context.Context, account *CallDetails, transcript authorize.SettlementPayload, allowed func(model.Operation, time.Time) error) error {
	pin, err := s.ledger.Pin(ctx, account.Tenant, account.Run.Pin)
	if err != nil {
		return err
	}
	transcript.Claim, transcript.Result.Listing = account.First, nil
	step := &settleStep{
		CallDetails: account, pin: pin, given: transcript, allowed: allowed, current: *account.Run, command: ledger.CommandFrom(ctx),
		observation: authorize.Examine(pin, account.Decided, transcript.Result, transcript.Resolution),
	}
	done, err := s.turns.take(ctx, account.Run.ID)
	if err != nil {
		return err
	}
	defer done()
	if err := s.ledger.Commit(ctx, step); err != nil {
		return err
	}
	account.Settled = &step.transcript
	s.recall.advance(step.before, &step.current, step.transcript.State.Subjects, step.changes)
	return nil
}

func (*settleStep) Durable() bool { return true }

func (s *settleStep) Read(r ledger.Reader) {
	s.transcript = s.given
	r.LastEntry(s.Call, &s.last)
	r.State(&s.current)
	r.Subjects(s.Tenant, s.observation.Subjects(), &s.transcript.State.Subjects)
	r.Facts(s.Run, authorize.BarringQuery(&s.Run.Run, s.Decided.Request.Call.Capability), time.Time{}, &s.standing)
	if id := s.Decided.Decision.Operation; id != "" {
		r.Operation(s.Tenant, id, &s.transcript.State.Operation)
		r.Tallied(s.Tenant)
	}
}

// Write completes the transcript from what was read, and appends it with the call's new record.
func (s *settleStep) Write(tx *ledger.Tx) error {
	run, state := &s.current, &s.transcript.State
	switch {
	case s.last != s.Last:
		return ledger.ErrConflict
	case run.Head.Seq == 0, state.Operation == nil && s.Decided.Decision.Operation != "":
		return ledger.ErrNotFound
	case state.Operation != nil && s.allowed != nil:
		if err := s.allowed(*state.Operation, tx.Now); err != nil {
			return err
		}
	}
	s.before = run.Head
	state.Seq, state.Now, state.Progress, state.Revoked = run.Head.Seq+1, tx.Now, run.Progress, cmp.Or(state.Revoked, authorize.Barred(&run.Run, "", s.standing))
	s.transcript.Settlement, s.changes = s.observation.Settle(*state)
	content, err := ledger.NewContent(record.KindSettle, authorize.Record(s.pin, s.Decided, &s.transcript), &s.transcript)
	if err != nil {
		return err
	}
	if err := tx.Append(run, content, s.changes); err != nil {
		return err
	}
	if err := tx.RecordCommand(s.Tenant, s.command, nil); err != nil {
		return err
	}
	if s.transcript.Settlement.Verdict == spec.Allow {
		tool := s.pin.Tool(s.Decided.Request.Call.Capability)
		shown := model.Exposure{Class: authorize.ClassOf(tool), Redacted: len(s.transcript.Result.Redacted) > 0}
		if err := expose(tx, s.pin, run, s.pod, shown); err != nil {
			return err
		}
	}
	return tx.SettleCall(run, s.ID, s.transcript.Resolution == nil)
}
