package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/writ-dev/writ/internal/visible"
)

// value is JSON laid out for a person: members in their order, and numbers as they were written.
type value struct {
	// Key is the name of a member, or the place of an item.
	Key string
	// Text is a scalar, or an empty object or list. In a string, a backslash is doubled, so that it differs from an escape.
	Text    string
	Quoted  bool
	Members []value
	// Hidden is set if it, or anything in it, holds a character that had to be escaped.
	Hidden bool
}

// parseValue returns nil for a value that was left out.
func parseValue(raw []byte) (*value, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	v, err := readValue(decoder)
	return &v, err
}

func readValue(decoder *json.Decoder) (v value, err error) {
	token, err := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		return readMembers(decoder, token)
	case string:
		v.Quoted = true
		v.Text, v.Hidden = escape(token)
	case nil:
		v.Text = "null"
	default:
		v.Text = fmt.Sprint(token)
	}
	return v, err
}

func readMembers(decoder *json.Decoder, open json.Delim) (v value, err error) {
	for decoder.More() {
		key := value{Text: "[" + strconv.Itoa(len(v.Members)) + "]"}
		if open == '{' {
			if key, err = readValue(decoder); err != nil {
				return v, err
			}
		}
		member, err := readValue(decoder)
		if err != nil {
			return v, err
		}
		member.Key, member.Hidden = key.Text, member.Hidden || key.Hidden
		v.Members, v.Hidden = append(v.Members, member), v.Hidden || member.Hidden
	}
	end, err := decoder.Token()
	if len(v.Members) == 0 {
		v.Text = fmt.Sprintf("%v%v", open, end)
	}
	return v, err
}

func escape(text string) (escaped string, hidden bool) {
	text = strings.ReplaceAll(text, `\`, `\\`)
	escaped = visible.Text(text)
	return escaped, escaped != text
}
