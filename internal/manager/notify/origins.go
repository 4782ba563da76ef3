package notify

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/pack"
)

// ErrNotAllowed means that the cluster admin has not allowed a destination.
var ErrNotAllowed = errors.New("is not allowed; the cluster admin can add it to the manager's --notify-origin")

// Origins lists the only origins that messages may be sent to. It is a flag.Value.
type Origins []string

// String implements flag.Value.
func (o *Origins) String() string { return strings.Join(*o, ",") }

// Set adds an origin.
func (o *Origins) Set(address string) error {
	origin, err := pack.Origin(address)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	// A path or wildcard would look like a restriction, but would be ignored.
	if parsed, _ := url.Parse(address); strings.Trim(parsed.Path, "/") != "" || strings.ContainsAny(address, "?#*,") {
		return errors.New("give one exact origin, such as https://hooks.slack.com, with no path or wildcard")
	}
	*o = append(*o, origin)
	return nil
}

// Check returns an error unless a URL's origin is allowed. The error may name the origin.
func (o *Origins) Check(address string) error {
	origin, err := pack.Origin(address)
	if err != nil {
		return fmt.Errorf("its URL %w", err)
	}
	if !slices.Contains(*o, origin) {
		return fmt.Errorf("the origin %s %w", origin, ErrNotAllowed)
	}
	return nil
}
