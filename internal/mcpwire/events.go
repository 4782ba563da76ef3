package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// ErrTooLarge means that an event holds more than its limit.
var ErrTooLarge = errors.New("the event is too large")

// Events yields the data of each server-sent event that has any, and then the
// error that ended the stream, if it did not end cleanly.
func Events(stream io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		const field = "data:"
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, limit+len(field+" \r\n"))
		var data []byte
		for lines.Scan() {
			line := lines.Bytes()
			if value, isData := bytes.CutPrefix(line, []byte(field)); isData {
				data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
			}
			if len(data) > limit+1 {
				yield(nil, ErrTooLarge)
				return
			}
			if len(line) > 0 {
				continue
			}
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
