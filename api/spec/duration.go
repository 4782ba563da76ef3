package spec

import (
	"fmt"
	"time"
)

// Duration is a positive length of time, such as 90s, 10m or 1h30m. It stays
// text so that a stored spec reads back exactly as it was written.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`
type Duration string

// Validate reports why a duration that is set cannot be used.
func (d Duration) Validate() error {
	if d != "" && d.Or(0) == 0 {
		return fmt.Errorf("%q is not a positive duration; write it like 90s, 10m or 24h", string(d))
	}
	return nil
}

// Or returns the duration, or fallback when it is unset or fails Validate.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if parsed, err := time.ParseDuration(string(d)); err == nil && parsed > 0 {
		return parsed
	}
	return fallback
}
