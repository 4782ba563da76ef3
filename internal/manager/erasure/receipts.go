package erasure

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/store"
)

// once returns the receipt with this name if it is signed, and otherwise runs work. A repeated request waits for
// the first. work continues if the client disconnects, because what it has erased must get a receipt.
func (s *Service) once(ctx context.Context, tenant, name string, work func(context.Context) (Result, error)) (result Result, _ error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*timeLimit)
	defer cancel()
	err := s.receipts.Do(ctx, name, func() (err error) {
		result, err = store.Get(ctx, s.DB, func(tx *store.Tx) (Result, error) { return receiptNamed(tx, tenant, name) })
		if err != nil || result.Entry != nil {
			return err
		}
		if result, err = work(ctx); result.Entry == nil || result.Repeated {
			return err
		}
		// With the new receipt in the checkpoint, the restore of an earlier backup is detected.
		return errors.Join(err, s.Checkpoint.Publish(ctx))
	})
	return result, err
}

// sign records the job's receipt, unless one with its name is recorded already.
func (j *job) sign(ctx context.Context) (signed Result, _ error) {
	err := j.service.DB.Update(ctx, func(tx *store.Tx) (err error) {
		if signed, err = receiptNamed(tx, j.tenant, j.receipt.Receipt); err != nil || signed.Entry != nil {
			return err
		}
		if err := tx.Entries().Append(j.tenant, store.ReceiptChain, record.KindReceipt, j.receipt); err != nil {
			return err
		}
		signed, err = receiptNamed(tx, j.tenant, j.receipt.Receipt)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return signed, errors.Join(j.service.DB.Scrub(ctx), j.service.Graph.CatchUp(ctx, j.tenant))
}

func receiptNamed(tx *store.Tx, tenant, name string) (Result, error) {
	return lastReceipt(tx, tenant, name, func(r record.Receipt) bool { return r.Receipt == name })
}

// lastReceipt returns the latest receipt that contains a text and matches. If there is none, the result has no Entry.
func lastReceipt(tx *store.Tx, tenant, containing string, matches func(record.Receipt) bool) (Result, error) {
	for entry, err := range tx.Entries().Backward(tenant, store.ReceiptChain, containing) {
		if err != nil {
			return Result{}, err
		}
		found := Result{Entry: &entry}
		if err := json.Unmarshal(entry.Body, &found.Receipt); err != nil || matches(found.Receipt) {
			return found, err
		}
	}
	return Result{}, nil
}
