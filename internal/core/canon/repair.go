package canon

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

var tolerant = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// Repair rewrites a JSON text as JavaScript and Python read it, so that every reader takes it the same way: a byte order
// mark is dropped, half a character becomes U+FFFD, and of two members with one name the last counts. What Check
// accepts is returned as it is. If the text is well formed but past a limit of Check, it is returned with the error.
func Repair(data []byte) ([]byte, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	err := Check(data)
	if err == nil {
		return data, nil
	}
	if !jsontext.Value(data).IsValid(tolerant...) {
		return nil, err
	}
	if data, err = rewrite(data, overriddenMembers(data)); err != nil {
		return nil, err
	}
	return data, Check(data)
}

// overriddenMembers returns the offset after each name that a later member of the same object repeats.
func overriddenMembers(wellFormed []byte) map[int64]bool {
	overridden := map[int64]bool{}
	var objects []map[string]int64
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(wellFormed), tolerant...); ; {
		parent, read := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return overridden
		case token.Kind() == '{':
			objects = append(objects, map[string]int64{})
		case token.Kind() == '}':
			objects = objects[:len(objects)-1]
		case parent == '{' && read%2 == 0:
			names, name := objects[len(objects)-1], token.String()
			if earlier, repeated := names[name]; repeated {
				overridden[earlier] = true
			}
			names[name] = decoder.InputOffset()
		}
	}
}

// rewrite copies a text without some members. The encoder replaces what is not Unicode, and keeps numbers as they are.
func rewrite(wellFormed []byte, overridden map[int64]bool) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, len(wellFormed)+1))
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(wellFormed), tolerant...), jsontext.NewEncoder(out, tolerant...)
	for {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return bytes.TrimSpace(out.Bytes()), nil
		case err != nil:
		case overridden[decoder.InputOffset()]:
			err = decoder.SkipValue()
		default:
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return nil, err
		}
	}
}
