package engine

import (
	"context"
	"database/sql"
)

// Space is what a database can tell about its size, in bytes.
type Space struct {
	// Files is the size of the database, and Reusable the free part of that.
	Files, Reusable int64
	// Volume is the size of its file system, and Free what is left there. Volume is 0 if the database cannot tell.
	Volume, Free int64
	// Blocked is set if the volume has no room for the database's log, however much is reusable.
	Blocked bool
}

// Disk is the part of a Driver that looks after room.
type Disk interface {
	Space(ctx context.Context, readers *sql.DB) (Space, error)
	// KeepReserve sets room aside, so that nothing else on the volume can take it.
	KeepReserve(ctx context.Context, writer *sql.DB) error
	// DrawOnReserve gives some of that room back if err says that the volume is full, and reports whether it did.
	DrawOnReserve(err error) bool
}
