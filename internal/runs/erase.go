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

// Erase removes the payloads about a subject, and the subject from the graph. asked has Subject, By and Reason.
// It returns the receipt and its signed entry. A dry run only counts the runs and decisions that name the subject.
func (s *Service) Erase(ctx context.Context, tenant string, asked ledger.Receipt, dryRun bool) (ledger.Receipt, *record.Entry, error) {
	receipt := ledger.Receipt{Subject: asked.Subject, By: asked.By, Reason: asked.Reason}
	kind, id, _ := strings.Cut(asked.Subject, ":")
	switch {
	case kind == "" || id == "" || len(asked.Subject) > 2*authorize.MaxLabel:
		return receipt, nil, invalid("A subject is TYPE:ID, such as customer:cus_100.")
	case !dryRun && (strings.TrimSpace(asked.Reason) == "" || len(asked.Reason) > MaxReasonBytes):
		return receipt, nil, invalid("Give a reason of at most %d bytes. It is kept for ever, so leave personal data out of it.", MaxReasonBytes)
	case !dryRun:
		receipt.Receipt = authorize.Name("erasure", rand.Text())
	}
	seen, giveUp := map[string]bool{}, time.Now().Add(erasureTime)
	for after, more := "", true; more && !receipt.More; more = after != "" {
		page, err := s.ledger.About(ctx, tenant, asked.Subject, after)
		for _, decision := range page.Items {
			first := !seen[decision.Run]
			switch seen[decision.Run] = true; {
			case dryRun:
				receipt.Runs, receipt.Decisions = len(seen), receipt.Decisions+1
			case first && err == nil:
				err = s.eraseRun(ctx, tenant, decision.Run, &receipt)
			}
			if receipt.More = time.Now().After(giveUp); receipt.More {
				break
			}
		}
		if after = page.Next; err != nil {
			return receipt, nil, err
		}
	}
	if dryRun {
		return receipt, nil, nil
	}
	slices.Sort(receipt.Pending)
	entry, err := s.ledger.RecordReceipt(ctx, tenant, receipt)
	if err != nil {
		return receipt, nil, err
	}
	// With the checkpoint past it, a backup from before the erasure cannot come back unnoticed.
	return receipt, &entry, errors.Join(s.ledger.CatchUp(ctx, tenant), s.guard.Publish(ctx))
}

func (s *Service) eraseRun(ctx context.Context, tenant, id string, receipt *ledger.Receipt) error {
	var erased ledger.Erased
	err := s.ledger.Update(ctx, func(tx *ledger.Tx) error {
		run, err := tx.Run(tenant, id)
		if err == nil {
			erased, err = tx.Erase(run, record.Erasure{Receipt: receipt.Receipt, Subject: receipt.Subject, By: receipt.By})
		}
		return err
	})
	switch {
	case errors.Is(err, ledger.ErrUnsettled):
		receipt.Pending = append(receipt.Pending, id)
	case err != nil:
		return err
	default:
		s.recall.forget(tenant, id)
		receipt.Runs, receipt.Decisions, receipt.Payloads = receipt.Runs+1, receipt.Decisions+erased.Decisions, receipt.Payloads+erased.Payloads
	}
	return nil
}
