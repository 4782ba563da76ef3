package upstream

import (
	"context"
	"encoding/json"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// maxListPages bounds the pages of a list. MaxResultBytes bounds their total size.
	maxListPages = 1000
	// maxEmptyPages is how many empty pages may follow one another, as they do where a server filters each page.
	maxEmptyPages = 16
)

// listAll returns the items of a list in the server's order. member is where a page has them, and key identifies one.
// A list also ends where it stops making progress, since some servers give a cursor with every page.
func listAll[Item any](ctx context.Context, p *mcpPeer, method, member string, key func(Item) string) ([]Item, *spec.Reason) {
	var items []Item
	var cursor *string
	listed, asked := map[string]bool{}, map[string]bool{}
	size, empty := 0, 0
	for range maxListPages {
		reply := p.request(ctx, method, mcpwire.Params{Cursor: cursor})
		switch size += len(reply.Result); {
		// An empty cursor is valid, but a server may also mean by it that there is none.
		case reply.Error != nil && reply.idMatches && cursor != nil && *cursor == "":
			return items, nil
		// A server may have resources and no templates, or have either and no tools.
		case reply.hasCode(mcpwire.CodeMethodNotFound) && cursor == nil && (method != mcpwire.MethodList || p.offers != mcpwire.Offers{}):
			return nil, nil
		case reply.Result == nil || reply.Error != nil:
			return nil, reply.refusal()
		case size > MaxResultBytes:
			return nil, problem(CodeResultTooLarge, "The list of %s exceeds the limit of 16 MiB.", member)
		}
		page, next := decodePage[Item](reply.Result, member)
		if page == nil {
			return nil, problem(CodeResultInvalid, "The answer is not a list of %s.", member)
		}
		before := len(items)
		for _, item := range page {
			if !listed[key(item)] {
				items = append(items, item)
			}
		}
		for _, item := range page {
			listed[key(item)] = true
		}
		if empty++; len(items) > before {
			empty = 0
		}
		if next == nil || (empty > 0 && (len(page) > 0 || asked[*next] || empty > maxEmptyPages)) {
			return items, nil
		}
		cursor, asked[*next] = next, true
	}
	return nil, problem(CodeResultTooLarge, "The list of %s exceeds the limit of %d pages.", member, maxListPages)
}

// decodePage returns nil items for what is not a page, and a nil cursor for the last.
func decodePage[Item any](result json.RawMessage, member string) (items []Item, next *string) {
	var members map[string]json.RawMessage
	if mcpwire.Decode(result, &members) != nil || mcpwire.Decode(members[member], &items) != nil {
		return nil, nil
	}
	if items == nil {
		// A server in Go writes an empty list as null.
		items = []Item{}
	}
	if mcpwire.Decode(members["nextCursor"], &next) != nil {
		return items, nil
	}
	return items, next
}
