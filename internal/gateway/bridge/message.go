package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

// message is one line of the protocol, with what is needed to route it.
type message struct {
	line   []byte
	id     json.RawMessage
	method string
	// token is the progress token that a request offers, or that a notification reports on.
	token string
	// cancels is the key of the request that a cancellation names.
	cancels string
}

func (m message) isRequest() bool { return m.id != nil && m.method != "" }

// presence records that a member exists, without a copy of it.
type presence bool

// UnmarshalJSON accepts any value.
func (p *presence) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

var errNotMessage = errors.New("it is not one JSON-RPC message")

// parse accepts whatever JSON parsers commonly do. It is for the receiver to be strict.
func parse(line []byte) (message, error) {
	var fields struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Result presence        `json:"result"`
		Error  presence        `json:"error"`
		RPC    string          `json:"jsonrpc"`
		Params struct {
			RequestID json.RawMessage `json:"requestId"`
			Token     json.RawMessage `json:"progressToken"`
			Meta      struct {
				Token json.RawMessage `json:"progressToken"`
			} `json:"_meta"`
		} `json:"params"`
	}
	err := jsonv2.Unmarshal(line, &fields, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if !mcpwire.IsID(fields.ID) {
		fields.ID = nil
	}
	isResponse := fields.ID != nil && bool(fields.Result || fields.Error)
	if err != nil || fields.RPC != "2.0" || (fields.Method == "" && !isResponse) {
		return message{}, errNotMessage
	}
	m := message{line: oneLine(line), id: fields.ID, method: fields.Method, token: keyOf(fields.Params.Meta.Token)}
	switch m.method {
	case mcpwire.MethodProgress:
		m.token = keyOf(fields.Params.Token)
	case mcpwire.MethodCancelled:
		m.cancels = keyOf(fields.Params.RequestID)
	}
	return m, nil
}

// oneLine overwrites the line ends in JSON, where they can only be space between tokens.
func oneLine(text []byte) []byte {
	for _, end := range []byte("\n\r") {
		for rest, i := text, bytes.IndexByte(text, end); i >= 0; i = bytes.IndexByte(rest, end) {
			rest[i], rest = ' ', rest[i:]
		}
	}
	return text
}

// keyOf is the same for each spelling of an id or a token, since the server may write another.
func keyOf(id json.RawMessage) string {
	key := jsontext.Value(bytes.Clone(id))
	if key.Canonicalize() != nil {
		return string(id)
	}
	return string(key)
}

const (
	idMember      = `\s*"id"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d+)\s*`
	versionMember = `\s*"jsonrpc"\s*:\s*"2\.0"\s*`
	outcomeName   = `\s*"(?:result|error)"`
)

var (
	idBeforeOutcome = regexp.MustCompile(`^\s*\{(?:` + versionMember + `,)?` + idMember + `,(?:` + versionMember + `,)?` + outcomeName)
	outcomeFirst    = regexp.MustCompile(`^\s*\{(?:` + versionMember + `,)?` + outcomeName)
	idLast          = regexp.MustCompile(`,` + idMember + `(?:,` + versionMember + `)?\}$`)
)

// parseOutput also recognizes a response that is cut short or is not valid JSON, by the id at one of its ends. Its
// client can then say what is wrong with it, and need not wait for a timeout.
func parseOutput(line []byte) (message, error) {
	if len(line) <= maxMessageBytes {
		if m, err := parse(line); err == nil {
			return m, nil
		}
	}
	head, tail := line[:min(len(line), edgeBytes)], line[max(len(line)-edgeBytes, 0):]
	found := idBeforeOutcome.FindSubmatch(head)
	if found == nil && outcomeFirst.Match(head) {
		found = idLast.FindSubmatch(tail)
	}
	if found == nil {
		return message{}, errNotMessage
	}
	return message{line: oneLine(line), id: bytes.Clone(found[1])}, nil
}

// encode is for the bridge's own messages, whose raw parts are valid.
func encode(m mcpwire.Message) message {
	m.JSONRPC = "2.0"
	line, _ := mcpwire.Encode(m)
	return message{line: line, id: m.ID, method: m.Method}
}
