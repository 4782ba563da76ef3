package runs

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// erasureTime keeps an erasure within the time that the API server gives a request.
const erasureTime = 30 * time.Second

// Erase removes the payloads and memories about a subject, and the subject from the graph. asked has Subject, By and Reason.
// It returns the receipt and its signed entry. A dry run only counts the runs, decisions and memories that name the subject.
func (s *Service) Erase(ctx context.Context, tenant string, asked ledger.Receipt, dryRun bool) (ledger.Receipt, *record.Entry, error) {
	receipt := ledger.Receipt{Subject: asked.Subject, By: asked.By, Reason: asked.Reason}
	if kind, id, _ := strings.Cut(asked.Subject, ":"); kind == "" || id == "" || len(asked.Subject) > 2*authorize.MaxLabel {
		return receipt, nil, invalid("A subject is TYPE:ID, such as customer:cus_100.")
	}
	giveUp := time.Now().Add(erasureTime)
	if dryRun {
		err := s.countErasure(ctx, tenant, &receipt, giveUp)
		return receipt, nil, err
	}
	if err := checkErasureReason(asked.Reason); err != nil {
		return receipt, nil, err
	}
	receipt.Receipt = authorize.Name("erasure", rand.Text())
	seen := map[string]bool{}
	erase := func(run string) error {
		if seen[run] {
			return nil
		}
		erased, err := s.eraseRun(ctx, tenant, run, &receipt)
		for _, id := range append(erased, run) {
			seen[id] = true
		}
		return err
	}
	// A run that only proposed or recalled is not in the graph.
	holders, err := s.eraseMemories(ctx, tenant, &receipt, giveUp)
	var tied []string
	if err == nil {
		tied, err = s.ledger.RunsAllAbout(ctx, tenant, asked.Subject)
	}
	for _, run := range append(holders, tied...) {
		if receipt.More = receipt.More || time.Now().After(giveUp); err == nil && !receipt.More {
			err = erase(run)
		}
	}
	if err == nil {
		err = s.eachAbout(ctx, tenant, &receipt, giveUp, erase)
	}
	if err != nil {
		return receipt, nil, err
	}
	slices.Sort(receipt.Pending)
	return s.signReceipt(ctx, tenant, receipt)
}

func checkErasureReason(reason string) error {
	if strings.TrimSpace(reason) == "" || len(reason) > MaxReasonBytes {
		return invalid("Give a reason of at most %d bytes. It is kept for ever, so leave personal data out of it.", MaxReasonBytes)
	}
	return nil
}

// eachAbout visits the run of each decision about a receipt's subject, until time runs out.
func (s *Service) eachAbout(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time, visit func(run string) error) error {
	for after, more := "", true; more && !receipt.More; more = after != "" {
		page, err := s.ledger.About(ctx, tenant, receipt.Subject, after)
		for _, decision := range page.Items {
			if err == nil && !receipt.More {
				err, receipt.More = visit(decision.Run), time.Now().After(giveUp)
			}
		}
		if after = page.Next; err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) countErasure(ctx context.Context, tenant string, receipt *ledger.Receipt, giveUp time.Time) error {
	err := s.ledger.View(ctx, func(tx *ledger.Tx) error {
		memories, err := tx.MemoriesOf(tenant, receipt.Subject)
		for _, m := range memories {
			receipt.Memories = append(receipt.Memories, m.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	return s.eachAbout(ctx, tenant, receipt, giveUp, func(run string) error {
		seen[run] = true
		receipt.Runs, receipt.Decisions = len(seen), receipt.Decisions+1
		return nil
	})
}

func (s *Service) signReceipt(ctx context.Context, tenant string, receipt ledger.Receipt) (ledger.Receipt, *record.Entry, error) {
	entry, err := s.ledger.RecordReceipt(ctx, tenant, receipt)
	if err != nil {
		return receipt, nil, err
	}
	// With the checkpoint past it, a backup from before the erasure cannot come back unnoticed.
	return receipt, &entry, errors.Join(s.ledger.CatchUp(ctx, tenant), s.guard.Publish(ctx))
}

// eraseRun erases a run with those that copied its context, and returns them. All go or none, since only the run leads to the others.
func (s *Service) eraseRun(ctx context.Context, tenant, id string, receipt *ledger.Receipt) (ids []string, err error) {
	var total ledger.Erased
	err = s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		heirs, err := tx.Heirs(tenant, id)
		if err != nil {
			return err
		}
		ids, total = append([]string{id}, heirs...), ledger.Erased{}
		for _, member := range ids {
			run, err := tx.Run(tenant, member)
			if err != nil {
				return err
			}
			erased, err := tx.Erase(run, record.Erasure{Receipt: receipt.Receipt, Subject: receipt.Subject, By: receipt.By})
			if err != nil {
				return err
			}
			total.Decisions, total.Payloads = total.Decisions+erased.Decisions, total.Payloads+erased.Payloads
		}
		return nil
	})
	if errors.Is(err, ledger.ErrUnsettled) {
		receipt.Pending = append(receipt.Pending, id)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, member := range ids {
		s.recall.forget(tenant, member)
	}
	receipt.Runs, receipt.Decisions, receipt.Payloads = receipt.Runs+len(ids), receipt.Decisions+total.Decisions, receipt.Payloads+total.Payloads
	return ids, nil
}
