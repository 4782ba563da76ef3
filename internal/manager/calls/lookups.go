package calls

import (
	"cmp"
	"context"
	"errors"

	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/uplink"
)

// errNeedsLookup ends a decision that is not recorded, because a rule needs a read first.
var errNeedsLookup = errors.New("a rule needs a lookup")

// decideWithLookups decides a call, or claims the next read that its rules need. The gateway makes that read,
// settles it, and then asks about the call again.
func (s *Service) decideWithLookups(ctx context.Context, a *attempt) error {
	for {
		if err := s.decide(ctx, a); !errors.Is(err, errNeedsLookup) {
			return err
		}
		if err := a.Require(uplink.FeatureLookups, "the lookup "+a.needs.Lookup); err != nil {
			return err
		}
		connection, err := s.Catalog.Connection(ctx, a.Tenant, a.Pin.Tool(a.needs.Capability).Capability.Version)
		if err != nil {
			return err
		}
		lookup := &attempt{Session: a.Session, id: a.id, call: a.needs, connection: connection, lookups: a.lookups}
		if err := s.decide(ctx, lookup); err != nil || lookup.reply.Dispatch != nil {
			a.decided, a.reply = lookup.decided, lookup.reply
			return err
		}
		// The lookup was refused. The next decision finds that, and says so without showing the agent its arguments.
		a.lookups = afterLookup(lookup.decided.Request)
	}
}

func afterLookup(lookup authorize.Request) authorize.LookupProgress {
	return authorize.LookupProgress{Made: lookup.Lookups.Made + 1, From: cmp.Or(lookup.Lookups.From, lookup.Seq)}
}
