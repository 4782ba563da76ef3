package approvals

import (
	"cmp"
	"context"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/catalog"
	"github.com/writ-dev/writ/internal/store"
)

// Upgrade gives an Action to the requests that an earlier release stored, if their denial could still matter.
// A migration of the schema cannot, because that needs the pins and the encrypted arguments.
func Upgrade(ctx context.Context, db *store.Store, pins *catalog.Service) error {
	stored, err := store.Get(ctx, db, func(tx *store.Tx) ([]store.Approval, error) {
		return tx.Approvals().WithoutAction(tx.Now.Add(-model.DefaultDenialTTL))
	})
	for _, request := range stored {
		if err != nil || request.Call == "" {
			continue
		}
		action := recordedAction(ctx, db, pins, request)
		err = db.Update(ctx, func(tx *store.Tx) error {
			current, err := tx.Approvals().Get(request.Tenant, request.ID)
			if err != nil {
				return err
			}
			current.Action = cmp.Or(current.Action, action)
			if err := tx.Approvals().NoteUnsalted(request.Tenant, current.Action); err != nil {
				return err
			}
			return tx.Approvals().Save(request.Tenant, current)
		})
	}
	return err
}

// recordedAction returns "" for an erased or damaged record, which must not keep the ledger from opening.
// Its denial still refuses the identical call.
func recordedAction(ctx context.Context, db *store.Store, pins *catalog.Service, request store.Approval) string {
	var asked authorize.DecisionPayload
	unreadable := db.View(ctx, func(tx *store.Tx) error {
		call, err := tx.Calls().Get(request.Tenant, request.Decision)
		if err != nil {
			return err
		}
		return tx.Payloads().Decode(request.Tenant, request.Run, call.First, &asked)
	})
	if pin, err := pins.Pin(ctx, request.Tenant, request.Pin); err == nil && unreadable == nil {
		return authorize.RecordedAction(pin, request.Approval, asked.Request.Call.Args)
	}
	return ""
}
