package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/writ-dev/writ/internal/core/record"
)

const receiptsChain = "erasures"

// Receipt is the body of an entry of a tenant's chain of erasures.
type Receipt struct {
	Receipt   string `json:"receipt"`
	Subject   string `json:"subject"`
	By        string `json:"by"`
	Reason    string `json:"reason"`
	Runs      int    `json:"runs"`
	Decisions int    `json:"decisions"`
	Payloads  int    `json:"payloads"`
	// Pending are the runs that were left whole, since a call of theirs has not settled.
	Pending []string `json:"pending,omitempty"`
	// More says that time ran out before every run had been looked at.
	More bool `json:"more,omitempty"`

	// Users are the ids of the users whose runs were erased.
	Users []string `json:"users,omitempty"`
	// Alias is set if a user was asked for by a name that is itself erased, such as an email. It is a keyed
	// digest of that name, and Subject has the user's id instead.
	Alias string `json:"alias,omitempty"`

	// Predicate is set if only the subject's memories of that were corrected or deleted.
	Predicate string `json:"predicate,omitempty"`
	// Release and Workflow say whose memories those were. Receipts of earlier releases lack both.
	Release  string `json:"release,omitempty"`
	Workflow string `json:"workflow,omitempty"`
	// Memories lost their values, and Copies counts those that went from runs. Replacement holds the corrected value.
	Memories    []string `json:"memories,omitempty"`
	Copies      int      `json:"copies,omitempty"`
	Replacement string   `json:"replacement,omitempty"`
	// Told are the runs that were open, and whose agents had been given one of the values.
	Told []string `json:"told,omitempty"`

	// Repeated says that nothing was left to erase, and that this is the receipt of an earlier erasure.
	Repeated bool `json:"-"`
	// Version is set by a dry run, and stands for who was matched.
	Version string `json:"-"`
}

// Complete reports whether the erasure left nothing.
func (r Receipt) Complete() bool { return !r.More && len(r.Pending) == 0 }

// RecordReceipt signs a receipt into the ledger, and returns it with its entry. If one of that name is signed already, it returns that.
func (l *Ledger) RecordReceipt(ctx context.Context, tenant string, receipt Receipt) (signed Receipt, entry *record.Entry, err error) {
	err = l.Update(ctx, func(tx *Tx) (err error) {
		if signed, entry, err = tx.Receipt(tenant, receipt.Receipt); !errors.Is(err, ErrNotFound) {
			return err
		}
		if err := tx.appendTo(tenant, receiptsChain, record.KindReceipt, receipt); err != nil {
			return err
		}
		signed, entry, err = tx.Receipt(tenant, receipt.Receipt)
		return err
	})
	if err == nil {
		err = l.scrub(ctx)
	}
	return signed, entry, err
}

// Receipt returns a signed receipt by its name, or ErrNotFound.
func (tx *Tx) Receipt(tenant, name string) (Receipt, *record.Entry, error) {
	return tx.lastReceipt(tenant, name, func(r Receipt) bool { return r.Receipt == name })
}

// LastErasure returns the latest receipt for the erasure of a subject, or of a user under that alias, or ErrNotFound.
func (tx *Tx) LastErasure(tenant, subject string) (Receipt, *record.Entry, error) {
	alias := tx.ledger.Alias(tenant, subject)
	return tx.lastReceipt(tenant, "", func(r Receipt) bool {
		// Earlier releases also signed a receipt when nothing matched.
		matched := r.Runs+len(r.Memories)+len(r.Users) > 0 || !r.Complete()
		return matched && r.Predicate == "" && (r.Subject == subject || r.Alias == alias)
	})
}

// ReceiptCounts returns how many receipts each tenant has, of those that have any.
func (tx *Tx) ReceiptCounts() (map[string]int64, error) {
	// The recursion skips from tenant to tenant in the primary key, where GROUP BY would read every entry.
	heads, err := all(tx, `WITH RECURSIVE t (tenant) AS (SELECT min(tenant) FROM entries
			UNION ALL SELECT (SELECT min(e.tenant) FROM entries e WHERE e.tenant > t.tenant) FROM t WHERE t.tenant IS NOT NULL)
		SELECT t.tenant, coalesce((SELECT max(e.seq) FROM entries e WHERE e.tenant = t.tenant AND e.chain = $1), 0)
		FROM t WHERE t.tenant IS NOT NULL`, args{receiptsChain}, func(a *Anchor) []any { return []any{&a.Tenant, &a.Seq} })
	counts := map[string]int64{}
	for _, head := range heads {
		if head.Seq > 0 {
			counts[head.Tenant] = head.Seq
		}
	}
	return counts, err
}

// SignedReceipt is a receipt with the time of its entry.
type SignedReceipt struct {
	Receipt
	Time time.Time
}

// ReceiptsAfter returns all but the first skip of a tenant's receipts, the newest first.
func (tx *Tx) ReceiptsAfter(tenant string, skip int64) ([]SignedReceipt, error) {
	return all(tx, `SELECT body, created_at FROM entries WHERE tenant = $1 AND chain = $2 AND seq > $3 ORDER BY seq DESC`,
		args{tenant, receiptsChain, skip}, func(r *SignedReceipt) []any { return []any{asJSON{&r.Receipt}, asTime{&r.Time}} })
}

// lastReceipt returns the latest receipt that matches, of those whose bodies hold a text.
func (tx *Tx) lastReceipt(tenant, holding string, matches func(Receipt) bool) (Receipt, *record.Entry, error) {
	head, err := tx.head(tenant, receiptsChain)
	for last := head.Seq; last > 0 && err == nil; last -= entriesPerPage {
		var page []record.Entry
		page, err = all(tx, `SELECT `+entryColumns+` FROM entries WHERE tenant = $1 AND chain = $2 AND seq <= $3 AND seq > $4
			AND body LIKE $5 ORDER BY seq DESC`, args{tenant, receiptsChain, last, last - entriesPerPage, "%" + holding + "%"}, entryFields)
		for _, entry := range page {
			var receipt Receipt
			if err := json.Unmarshal(entry.Body, &receipt); err != nil || matches(receipt) {
				return receipt, &entry, err
			}
		}
	}
	if err == nil {
		err = ErrNotFound
	}
	return Receipt{}, nil, err
}

// scrub empties SQLite's log, which still holds the pages that were deleted.
func (l *Ledger) scrub(ctx context.Context) (err error) {
	if l.db.dialect == goose.DialectSQLite3 {
		_, err = l.db.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return err
}
