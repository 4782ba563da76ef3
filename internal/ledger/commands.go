package ledger

import (
	"context"
	"errors"
)

// Command holds the conditions under which a person's request may change the ledger. The zero value has none.
type Command struct {
	// ID is the same for each repeat of the request, and differs for any other request.
	ID string
	// Version is that of the object which the person was shown.
	Version string
}

type commandKey struct{}

// WithCommand returns the context of a request that carries a command.
func WithCommand(ctx context.Context, command Command) context.Context {
	return context.WithValue(ctx, commandKey{}, command)
}

// CommandFrom returns the command of a request.
func CommandFrom(ctx context.Context) Command {
	command, _ := ctx.Value(commandKey{}).(Command)
	return command
}

// ChangedError refuses a command whose object is no longer as it was shown.
type ChangedError struct{ Object string }

func (e *ChangedError) Error() string { return e.Object + " has changed since it was shown." }

// CheckVersion returns a *ChangedError if the request's command names another version than the current one.
// The caller must read the current version in the transaction that makes the change.
func CheckVersion(ctx context.Context, object, current string) error {
	if shown := CommandFrom(ctx).Version; shown != "" && shown != current {
		return &ChangedError{object}
	}
	return nil
}

// Once runs change and records the request's command, with the result that change left. If the command is
// recorded already, Once only fills in that result. result is a pointer or nil, and is never erased.
func (tx *Tx) Once(tenant string, result any, change func() error) error {
	command := CommandFrom(tx.ctx)
	if done, err := tx.commandDone(tenant, command, result); done || err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return tx.RecordCommand(tenant, command, result)
}

// Once is Tx.Once for a change that reads before its transaction begins. That transaction must record the command.
func (l *Ledger) Once(ctx context.Context, tenant string, result any, change func() error) error {
	command := CommandFrom(ctx)
	if command.ID == "" {
		return change()
	}
	isDone := func() (bool, error) {
		return view(ctx, l, func(tx *Tx) (bool, error) { return tx.commandDone(tenant, command, result) })
	}
	if done, err := isDone(); done || err != nil {
		return err
	}
	err := change()
	if err != nil {
		// The change may have failed because a repeat of the command committed first.
		if done, _ := isDone(); done {
			return nil
		}
	}
	return err
}

// RecordCommand notes that a command takes effect in this transaction.
func (tx *Tx) RecordCommand(tenant string, command Command, result any) error {
	if command.ID == "" {
		return nil
	}
	return tx.exec(`INSERT INTO commands (tenant, id, created_at, result) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		tenant, command.ID, tx.Now.UnixMicro(), asJSON{result})
}

func (tx *Tx) commandDone(tenant string, command Command, result any) (bool, error) {
	if command.ID == "" {
		return false, nil
	}
	if result == nil {
		result = new(any)
	}
	err := tx.get(`SELECT result FROM commands WHERE tenant = $1 AND id = $2`, args{tenant, command.ID}, asJSON{result})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
