// Package contract holds the ContextOS documents that Writ reads and writes.
//
// A field is required by the published schema unless its tag lets it be
// omitted. Open objects that Writ passes on unread are json.RawMessage, and
// numbers that may have decimals are json.Number, so both stay as written.
package contract
