package runs

import (
	"context"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/manager/checkpoint"
)

// EraseAgain repeats an erasure in a backup from before it, while a recovery holds calls. It signs a receipt even
// if nothing matches, which keeps the erasure in the checkpoint for any other backup that is restored later.
func (s *Service) EraseAgain(ctx context.Context, tenant string, erasure checkpoint.Erasure, by string) (ledger.Receipt, error) {
	receipt := ledger.Receipt{
		Receipt: erasure.Receipt, Subject: erasure.Subject, Users: erasure.Users, Alias: erasure.Alias,
		Predicate: erasure.Predicate, Release: erasure.Release, Workflow: erasure.Workflow,
		By: by, Reason: "repeated by a recovery, since the ledger had lost this erasure",
	}
	// Only ctx limits it: calls must not resume on half an erasure.
	never := time.Now().AddDate(1, 0, 0)
	repeat := s.eraseSubjectAgain
	if erasure.Predicate != "" {
		repeat = s.deleteMemoriesAgain
	}
	err := s.ledger.CatchUp(ctx, tenant)
	if err == nil {
		err = repeat(ctx, tenant, &receipt, never)
	}
	if err != nil {
		return receipt, err
	}
	if receipt, _, err = s.ledger.RecordReceipt(ctx, tenant, receipt); err != nil {
		return receipt, err
	}
	return receipt, s.ledger.CatchUp(ctx, tenant)
}

// eraseSubjectAgain finds users by the ids in the receipt alone, since a name may be another's in the backup.
func (s *Service) eraseSubjectAgain(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time) error {
	m, err := s.matchSubject(ctx, tenant, receipt.Subject)
	if err != nil {
		return err
	}
	var named []ledger.MatchedRun
	if name, isRun := strings.CutPrefix(receipt.Subject, ledger.SubjectRun+":"); isRun {
		if named, err = s.ledger.RunsNamed(ctx, tenant, name); err != nil {
			return err
		}
	}
	for _, id := range receipt.Users {
		owned, err := s.ledger.RunsOf(ctx, tenant, ledger.User{ID: id})
		if err != nil {
			return err
		}
		named = append(named, owned...)
	}
	m.runs, m.users = append(m.runs, named...), receipt.Users
	return s.eraseMatch(ctx, tenant, m, receipt, giveUp)
}

// deleteMemoriesAgain serves for a correction too, whose new value is lost.
func (s *Service) deleteMemoriesAgain(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time) error {
	var forgotten []memory.Memory
	err := s.ledger.Update(ctx, func(tx *ledger.Tx) (err error) {
		matches := func(m memory.Memory) bool {
			inScope := receipt.Release == "" || (m.Release == receipt.Release && m.Workflow == receipt.Workflow)
			return inScope && m.Predicate == receipt.Predicate
		}
		forgotten, err = tx.ForgetAll(tenant, receipt.Subject, matches, memory.Deleted, record.Erasure{Receipt: receipt.Receipt, By: receipt.By})
		return err
	})
	if err != nil {
		return err
	}
	for _, m := range forgotten {
		receipt.Memories = append(receipt.Memories, m.ID)
	}
	_, err = s.eraseCopies(ctx, tenant, receipt, giveUp)
	return err
}
