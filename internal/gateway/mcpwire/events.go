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

// Events yields the data of each server-sent event that has any, and then the error that
// ended the stream, if it did not end cleanly. The position moves past each whole event.
func (p *Position) Events(stream io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, limit+len("data: \r\n"))
		var data []byte
		next := *p
		for lines.Scan() {
			data = next.parseLine(lines.Bytes(), data)
			if len(data) > limit+1 {
				yield(nil, ErrTooLarge)
				return
			}
			if len(lines.Bytes()) > 0 {
				continue
			}
			*p = next
			if len(data) > 1 && !yield(data[:len(data)-1], nil) {
				return
			}
			data = nil
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, ErrTooLarge)
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// parseLine reads one line of an event, and returns the event's data so far.
func (p *Position) parseLine(line, data []byte) []byte {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "data":
		return append(append(data, value...), '\n')
	case "id":
		p.LastID = string(value)
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			p.Retry = time.Duration(ms) * time.Millisecond
		}
	}
	return data
}
