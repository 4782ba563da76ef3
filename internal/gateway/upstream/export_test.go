package upstream

import (
	"context"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// AgeToolLists makes every cached list of tools older.
func (s *Sender) AgeToolLists(by time.Duration) {
	for _, session := range s.sessions.byKey.Values() {
		for kind, list := range session.lists {
			list.at = list.at.Add(-by)
			session.lists[kind] = list
		}
	}
}

// ListTools returns every tool of the MCP server at call.URL, in the server's order. call.MCP need not be set.
func (s *Sender) ListTools(ctx context.Context, call Call) ([]mcpwire.Tool, error) {
	listing, err := s.List(ctx, call, spec.KindTool)
	return listing.Tools, err
}
