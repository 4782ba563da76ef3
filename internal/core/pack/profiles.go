package pack

import (
	"fmt"
	"regexp"
)

var profileRef = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}@[0-9][A-Za-z0-9.]{0,31}$`)

// checkProfiles leaves open whether a profile is known, since that is a matter of the manager's release, not of the pack.
func (l *loader) checkProfiles() {
	seen := uniqueIDs{}
	for i, ref := range l.Spec.Profiles {
		if path := fmt.Sprintf("profiles[%d]", i); profileRef.MatchString(ref) {
			seen.add(&l.faults, path, ref)
		} else {
			l.faults.Addf(path, "%q is not a profile at one exact version, such as contextos.enterprise@1", ref)
		}
	}
}
