package store

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
)

// Restorer brings archived runs back into the database.
type Restorer interface {
	RestoreObject(ctx context.Context, tenant string, object int64) error
	// Restore finds the objects by names, such as that of a run, decision, operation or approval.
	Restore(ctx context.Context, tenant string, names ...string) error
}

// RestoreWith says how the store reaches the archive. Call it before the store is in use.
func (s *Store) RestoreWith(restorer Restorer) { s.restorer = restorer }

// Restore brings back what the archive has of a name, if anything.
func (s *Store) Restore(ctx context.Context, tenant, name string) error {
	if s.restorer == nil {
		return nil
	}
	return s.restorer.Restore(ctx, tenant, name)
}

// Reach runs read, which looks for something by its name. If that gives ErrNotFound, Reach restores it, and reads again.
func (s *Store) Reach(ctx context.Context, tenant, name string, read func(*Tx) error) error {
	err := s.View(ctx, read)
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	if err := s.Restore(ctx, tenant, name); err != nil {
		return err
	}
	return s.View(ctx, read)
}

// ReachOperation restores an operation if it is archived. It does nothing for an empty or unknown id.
func (s *Store) ReachOperation(ctx context.Context, tenant, id string) error {
	if id == "" {
		return nil
	}
	return IgnoreNotFound(s.Reach(ctx, tenant, id, func(tx *Tx) error { _, err := tx.Operations().Get(tenant, id); return err }))
}

// ReachCall restores a call if it is archived. It does nothing for an unknown id.
func (s *Store) ReachCall(ctx context.Context, tenant, id string) error {
	return IgnoreNotFound(s.Reach(ctx, tenant, id, func(tx *Tx) error { _, err := tx.Calls().Get(tenant, id); return err }))
}

// archivedError ends a transaction that needs an object. View and Update restore that, and run the transaction again.
type archivedError struct {
	tenant string
	object int64
}

func (archivedError) Error() string { return "what was asked for is in the archive" }

// A write without a key leaves a stub in operations, for as long as an equal call would be a repeat.
func newStub(object int64) []byte { return binary.AppendVarint([]byte{0}, object) }

// isPointer reports whether data is a stub or a page of keys. No packed value begins with 0.
func isPointer(data []byte) bool { return len(data) > 1 && data[0] == 0 }

// follow fails if a stub or a page says that the facts of a call are in an object.
func (r Reader) follow(tenant string, key, pointer []byte, facts *authorize.Facts) error {
	object, _ := binary.Varint(pointer[1:])
	if object == 0 {
		object = objectIn(pointer, key)
	}
	switch {
	case object == 0:
	case r.tx.sql != nil:
		return archivedError{tenant, object}
	default:
		// A step must not fail its batch. It finds an operation that it did not expect, and its caller reads again.
		facts.Operation = &model.Operation{ID: ArchiveChain, Outcome: spec.Unknown}
	}
	return nil
}

// archivedUndo fails as follow does if a write that undoes an operation is archived.
func (r Reader) archivedUndo(tenant, operation string, facts *authorize.Facts) {
	key := undoKey(tenant, operation)
	r.oneOf(selectKeyPage, args{key}, new([]byte), scanBytes(func(page []byte) error {
		if !isPointer(page) {
			return nil
		}
		return r.follow(tenant, key, page, facts)
	}))
}

// RequireGroup makes the transaction wait until a group's latest run is in the database.
func (t Runs) RequireGroup(tenant, group string) error {
	var page []byte
	key := groupKey(tenant, group)
	err := t.tx.get(selectKeyPage.one, args{key}, new([]byte), &page)
	if object := objectIn(page, key); object != 0 {
		return archivedError{tenant, object}
	}
	return IgnoreNotFound(err)
}
