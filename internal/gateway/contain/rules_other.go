//go:build !linux

package contain

import (
	"errors"
	"net/netip"
)

func install(_, _ []netip.AddrPort) error { return errors.ErrUnsupported }

// Check always fails, since only Linux has nftables.
func Check() error { return errors.ErrUnsupported }
