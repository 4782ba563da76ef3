package canon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// member is where one member of an object is in the encoder's output.
type member struct {
	name       []byte
	start, end int
}

// recode writes the canonical form of the first value in data, and returns the rest. data comes from encoding/json, so it
// is compact and well formed. The result equals decoding and encoding again, without building the value.
func (e *encoder) recode(data []byte) (rest []byte, err error) {
	switch data[0] {
	case '{':
		return e.recodeObject(data[1:])
	case '[':
		e.out, data = append(e.out, '['), data[1:]
		for data[0] != ']' {
			if data[0] == ',' {
				e.out, data = append(e.out, ','), data[1:]
			}
			if data, err = e.recode(data); err != nil {
				return nil, err
			}
		}
		e.out = append(e.out, ']')
		return data[1:], nil
	case '"':
		_, rest, err = e.recodeString(data)
		return rest, err
	}
	const surelyExact = 15
	end, digits := 0, true
	for ; end < len(data) && data[end] != ',' && data[end] != ']' && data[end] != '}'; end++ {
		digits = digits && data[end] >= '0' && data[end] <= '9'
	}
	if (digits && end <= surelyExact) || data[0] >= 'a' {
		e.out = append(e.out, data[:end]...)
		return data[end:], nil
	}
	return data[end:], e.number(json.Number(data[:end]))
}

func (e *encoder) recodeString(data []byte) (text, rest []byte, err error) {
	end := 1 + bytes.IndexByte(data[1:], '"')
	if text = data[1:end]; bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		e.out = append(e.out, data[:end+1]...)
		return text, data[end+1:], nil
	}
	end = closingQuote(data, 0)
	if text, err = jsontext.AppendUnquote(nil, data[:end+1]); err == nil {
		e.out, err = jsontext.AppendQuote(e.out, text)
	}
	return text, data[end+1:], err
}

func (e *encoder) recodeObject(data []byte) (_ []byte, err error) {
	e.out = append(e.out, '{')
	start, outer := len(e.out), len(e.members)
	for data[0] != '}' {
		if data[0] == ',' {
			e.out, data = append(e.out, ','), data[1:]
		}
		m := member{start: len(e.out)}
		if m.name, data, err = e.recodeString(data); err != nil {
			return nil, err
		}
		e.out = append(e.out, ':')
		if data, err = e.recode(data[1:]); err != nil {
			return nil, err
		}
		m.end = len(e.out)
		e.members = append(e.members, m)
	}
	members := e.members[outer:]
	e.members = e.members[:outer]
	slices.SortFunc(members, func(a, b member) int { return CompareUTF16(a.name, b.name) })
	e.scratch, e.out = append(e.scratch[:0], e.out[start:]...), e.out[:start]
	for i, m := range members {
		if i > 0 {
			e.out = append(e.out, ',')
			if bytes.Equal(m.name, members[i-1].name) {
				return nil, fmt.Errorf("%.64q: %w", m.name, ErrDuplicateKey)
			}
		}
		e.out = append(e.out, e.scratch[m.start-start:m.end-start]...)
	}
	e.out = append(e.out, '}')
	return data[1:], nil
}
