package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
)

// erasureTime keeps an erasure within the time that the API server gives a request.
const erasureTime = 30 * time.Second

// Erase removes the payloads and memories about a subject, a user or a run, and the subject from the graph. asked has
// Subject, By and Reason. It returns the receipt and its signed entry. A dry run only counts what would go.
// If all was erased before, both return the receipt of that erasure. If nothing ever matched, both fail.
func (s *Service) Erase(ctx context.Context, tenant string, asked ledger.Receipt, dryRun bool) (ledger.Receipt, *record.Entry, error) {
	receipt := ledger.Receipt{Subject: asked.Subject, By: asked.By, Reason: asked.Reason}
	if kind, id, _ := strings.Cut(asked.Subject, ":"); kind == "" || id == "" || len(asked.Subject) > 2*authorize.MaxLabel {
		return receipt, nil, invalid("A subject is TYPE:ID, such as customer:cus_100, user:asha@example.com or run:NAME.")
	}
	// A receipt from an old copy of the ledger would leave the data in the intact one.
	if err := s.guard.Hold(); err != nil {
		return receipt, nil, err
	}
	if dryRun {
		return s.erase(ctx, tenant, receipt, s.countErasure)
	}
	if err := checkErasureReason(asked.Reason); err != nil {
		return receipt, nil, err
	}
	receipt.Receipt = model.Name("erasure", cmp.Or(ledger.CommandFrom(ctx).ID, rand.Text()))
	return s.withReceipt(ctx, tenant, receipt.Receipt, func(ctx context.Context) (ledger.Receipt, *record.Entry, error) {
		receipt, earlier, err := s.erase(ctx, tenant, receipt, s.eraseMatch)
		if err != nil || earlier != nil {
			return receipt, earlier, err
		}
		return s.signReceipt(ctx, tenant, receipt)
	})
}

// erase finds what a receipt's subject names, and passes that to do. It returns an entry only with an earlier receipt.
func (s *Service) erase(ctx context.Context, tenant string, receipt ledger.Receipt,
	do func(ctx context.Context, tenant string, m *match, receipt *ledger.Receipt, giveUp time.Time) error,
) (ledger.Receipt, *record.Entry, error) {
	giveUp := time.Now().Add(erasureTime)
	m, err := s.matchErasure(ctx, tenant, receipt.Subject)
	if err == nil {
		err = ledger.CheckVersion(ctx, "Whom "+receipt.Subject+" names", m.version())
	}
	if err != nil {
		return receipt, nil, err
	}
	if m.isErased() {
		m.earlier.Repeated = true
		return m.earlier, m.entry, nil
	}
	receipt.Users, receipt.Version = m.users, m.version()
	// A receipt is never erased, so it must not gain a name that only payloads had.
	if _, name, _ := strings.Cut(receipt.Subject, ":"); len(m.users) > 0 && !m.isSubject && !slices.Contains(m.users, name) {
		receipt.Subject, receipt.Alias = ledger.SubjectUser+":"+m.users[0], s.ledger.Alias(tenant, receipt.Subject)
	}
	err = do(ctx, tenant, m, &receipt, giveUp)
	return receipt, nil, err
}

// eraseMatch erases until time runs out, and notes what went in a receipt.
func (s *Service) eraseMatch(ctx context.Context, tenant string, m *match, receipt *ledger.Receipt, giveUp time.Time) (err error) {
	seen := map[string]bool{}
	eraseAs := func(subject, run string) error {
		if receipt.More = receipt.More || time.Now().After(giveUp); seen[run] || receipt.More {
			return nil
		}
		erased, err := s.eraseRun(ctx, tenant, run, subject, receipt)
		for _, id := range append(erased, run) {
			seen[id] = true
		}
		return err
	}
	erase := func(run string) error { return eraseAs(receipt.Subject, run) }
	var holders []string
	if m.isSubject {
		holders, err = s.eraseMemories(ctx, tenant, receipt, giveUp)
	}
	for _, run := range m.runs {
		subject := receipt.Subject
		if slices.Contains(m.users, run.Owner.User) {
			subject = ledger.SubjectUser + ":" + run.Owner.User
		}
		if err == nil && run.HasPayloads {
			err = eraseAs(subject, run.ID)
		}
	}
	// A run that only proposed or recalled is not in the graph.
	for _, run := range holders {
		if err == nil {
			err = erase(run)
		}
	}
	if err == nil && m.isSubject {
		err = s.eachAbout(ctx, tenant, receipt, giveUp, erase)
	}
	if err == nil {
		// Other runs may have been given the memories that went with these.
		_, err = s.eraseCopies(ctx, tenant, receipt, giveUp)
	}
	slices.Sort(receipt.Pending)
	return err
}

// withReceipt returns the receipt of this name if it is signed, and otherwise what work returns. A repeat waits for
// the request that it repeats. work goes on if the client leaves, since what it has erased needs its receipt.
func (s *Service) withReceipt(ctx context.Context, tenant, name string,
	work func(context.Context) (ledger.Receipt, *record.Entry, error),
) (receipt ledger.Receipt, entry *record.Entry, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*erasureTime)
	defer cancel()
	done, err := s.turns.take(ctx, name)
	if err != nil {
		return receipt, nil, err
	}
	defer done()
	err = s.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		receipt, entry, err = tx.Receipt(tenant, name)
		return err
	})
	if !errors.Is(err, ledger.ErrNotFound) {
		return receipt, entry, err
	}
	return work(ctx)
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

func (s *Service) countErasure(ctx context.Context, tenant string, m *match, receipt *ledger.Receipt, giveUp time.Time) error {
	receipt.Memories = m.memories
	whole, partly := map[string]bool{}, map[string]bool{}
	for _, run := range m.runs {
		if run.HasPayloads && !whole[run.ID] {
			whole[run.ID] = true
			receipt.Decisions += int(run.Progress.Calls)
		}
	}
	if receipt.Runs = len(whole); !m.isSubject {
		return nil
	}
	return s.eachAbout(ctx, tenant, receipt, giveUp, func(run string) error {
		if !whole[run] {
			partly[run] = true
			receipt.Runs, receipt.Decisions = len(whole)+len(partly), receipt.Decisions+1
		}
		return nil
	})
}

func (s *Service) signReceipt(ctx context.Context, tenant string, receipt ledger.Receipt) (ledger.Receipt, *record.Entry, error) {
	signed, entry, err := s.ledger.RecordReceipt(ctx, tenant, receipt)
	if err != nil {
		return receipt, nil, err
	}
	// With the checkpoint past it, a backup from before the erasure cannot come back unnoticed.
	return signed, entry, errors.Join(s.ledger.CatchUp(ctx, tenant), s.guard.Publish(ctx))
}

// eraseRun erases a run with those that copied its context, and returns them. All go or none, since only the run leads to the others.
func (s *Service) eraseRun(ctx context.Context, tenant, id, subject string, receipt *ledger.Receipt) (ids []string, err error) {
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
			erased, err := tx.Erase(run, record.Erasure{Receipt: receipt.Receipt, Subject: subject, By: receipt.By})
			if err != nil {
				return err
			}
			total.Decisions, total.Payloads = total.Decisions+erased.Decisions, total.Payloads+erased.Payloads
			total.Memories = append(total.Memories, erased.Memories...)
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
	receipt.Memories = append(receipt.Memories, total.Memories...)
	return ids, nil
}
