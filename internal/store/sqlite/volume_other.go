//go:build !linux

package sqlite

import "errors"

// Managers are deployed only on Linux. Elsewhere the volume's size is unknown, and no reserve is kept.

func statVolume(string) (size, free int64, _ error) { return 0, 0, nil }

func allocate(string, int64, int64) error { return errors.ErrUnsupported }
