package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// ErrTooLarge means that an event or a body exceeds its limit.
var ErrTooLarge = errors.New("the message is too large")

// Position is where a stream of server-sent events can be resumed, and after how long.
type Position struct {
	LastID string
	Retry  time.Duration
}

// Events yields the data of each server-sent event of the type "message" that has any, and then the error that
// ended the stream, if it did not end cleanly. The position moves past each whole event.
func (p *Position) Events(stream io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := lineReader{Reader: bufio.NewReader(stream), limit: limit + len("\uFEFFdata: ")}
		next := event{id: p.LastID}
		for {
			line, err := lines.next()
			if err == nil && len(line) > 0 {
				if p.readField(line, &next); len(next.data) <= limit {
					continue
				}
				err = ErrTooLarge
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			p.LastID = next.id
			if len(next.data) > 0 && !next.otherType && !yield(next.data, nil) {
				return
			}
			next = event{id: next.id}
		}
	}
}

// event is what has been read of one event.
type event struct {
	id        string
	data      []byte
	otherType bool
}

// readField adds a line to an event, which may keep its bytes. Comments and unknown fields are ignored.
func (p *Position) readField(line []byte, into *event) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "data":
		if into.data == nil {
			into.data = line[len(line)-len(value):]
		} else {
			into.data = append(append(into.data, '\n'), value...)
		}
	case "event":
		into.otherType = len(value) > 0 && string(value) != "message"
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			into.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			p.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

// lineReader reads lines that end in CR, LF or CRLF. Unlike a bufio.Scanner, it does not search a long line again
// each time that more of it arrives.
type lineReader struct {
	*bufio.Reader
	limit            int
	started, afterCR bool
}

// next returns a line in memory of its own. It does not wait to see whether an LF follows a CR.
func (r *lineReader) next() ([]byte, error) {
	var parts [][]byte
	for length := 0; length <= r.limit; {
		first, err := r.Peek(1)
		if err != nil {
			return nil, err
		}
		skip := r.afterCR && first[0] == '\n'
		if r.afterCR = false; skip {
			_, _ = r.Discard(1) // It is buffered, as is all that is peeked at and discarded below.
			continue
		}
		chunk, _ := r.Peek(r.Buffered())
		end := lineEnd(chunk)
		if end == len(chunk) {
			parts, length = append(parts, bytes.Clone(chunk)), length+end
			_, _ = r.Discard(end)
			continue
		}
		line := bytes.Join(append(parts, chunk[:end]), nil)
		if !r.started {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		r.started, r.afterCR = true, chunk[end] == '\r'
		_, _ = r.Discard(end + 1)
		return line, nil
	}
	return nil, ErrTooLarge
}

// lineEnd returns the index of the first CR or LF, or else the length.
func lineEnd(text []byte) int {
	text, _, _ = bytes.Cut(text, []byte("\n"))
	text, _, _ = bytes.Cut(text, []byte("\r"))
	return len(text)
}
