package sqlite

import (
	"crypto/rand"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// statVolume returns the size of a directory's file system, and how much of it is free.
func statVolume(dir string) (size, free int64, _ error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Blocks) * stat.Frsize, int64(stat.Bavail) * stat.Frsize, nil
}

// allocate grows a file from one size to another, with real blocks.
func allocate(path string, from, to int64) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Fallocate(int(file.Fd()), 0, from, to-from); errors.Is(err, errors.ErrUnsupported) {
		// Zeros would take no room on a file system that compresses.
		_, err = io.CopyN(file, rand.Reader, to-from)
	}
	return errors.Join(err, file.Close())
}
