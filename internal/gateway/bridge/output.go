package bridge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/redact"
)

const (
	// maxOutputBytes bounds a line that is not a message.
	maxOutputBytes = 16 << 10
	// edgeBytes is how much of each end of a message is searched for its id, if it cannot be parsed.
	edgeBytes = 512
)

// lines yields each line of a stream that is not blank, without its end. Of one that exceeds the limit, it yields the
// first limit bytes and then the last edgeBytes.
func lines(stream io.Reader, limit int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		reader := bufio.NewReaderSize(stream, 64<<10)
		for line := []byte(nil); ; {
			part, err := reader.ReadSlice('\n')
			if line = append(line, part...); len(line) > limit+edgeBytes {
				line = append(line[:limit], line[len(line)-edgeBytes:]...)
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\uFEFF")), " \t\r\n")
			if (len(line) > 0 && !yield(line)) || err != nil {
				return
			}
			line = nil
		}
	}
}

// filter keeps the server's secrets out of what it writes. The gateway cannot, since it does not know them.
type filter struct {
	// redactor is nil if there are no secrets.
	redactor *redact.Redactor
	output   func(line string)
}

func newFilter(secrets []string, output func(string)) (f *filter, err error) {
	const minLength = 8 // Less would match ordinary text.
	f = &filter{output: output}
	var values []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= minLength {
			values = append(values, secret)
		}
	}
	if values != nil {
		f.redactor, err = redact.New(nil, values)
	}
	return f, err
}

// message returns nil if the message may not be passed on.
func (f *filter) message(line []byte) []byte {
	if f.redactor == nil {
		return line
	}
	var result spec.Result
	repaired, err := canon.Repair(line)
	if err == nil {
		result, err = f.redactor.Result(spec.Result{Value: repaired})
	}
	if err != nil {
		f.print([]byte("A message was dropped, because it is too large or malformed to be searched for secrets."))
	}
	return result.Value
}

func (f *filter) print(line []byte) {
	if f.output == nil {
		return
	}
	result := spec.Result{Problem: &spec.Reason{Message: string(line[:min(len(line), maxOutputBytes)])}}
	if f.redactor != nil {
		result, _ = f.redactor.Result(result) // After an error it has no Problem.
	}
	if result.Problem != nil {
		f.output(result.Problem.Message)
	}
}
