package expr

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// MaxReads is how many values one expression reports.
const MaxReads = 64

// Read is a value that an expression read.
type Read struct {
	// Text is the part of the expression that gave the value, such as order(args.id).status.
	Text       string
	FromLookup bool
	value      ref.Val
}

func (v *Evaluation) note(index, value ref.Val) ref.Val {
	place := v.current.notes[index.(types.Int)]
	v.add(Read{Text: place.text, FromLookup: place.fromLookup, value: value})
	return value
}

func (v *Evaluation) add(read Read) {
	if len(v.read) < MaxReads && !slices.ContainsFunc(v.read, read.repeats) {
		v.read = append(v.read, read)
	}
}

// repeats reports whether two reads are plainly the same. It does not compare the contents of lists and maps.
func (r Read) repeats(other Read) bool {
	if r.Text != other.Text || r.value.Type() != other.value.Type() {
		return false
	}
	switch r.value.(type) {
	case traits.Mapper, traits.Lister:
		a, b := reflect.ValueOf(r.value.Value()), reflect.ValueOf(other.value.Value())
		return a.Type() == b.Type() && (a.Kind() == reflect.Map || a.Kind() == reflect.Slice) &&
			a.Pointer() == b.Pointer() && a.Len() == b.Len()
	case *types.Optional:
		return false
	}
	return r.value.Equal(other.value) == types.True
}

// Format writes the value like JSON, with keys in order. Past limit bytes it is cut, and ends in "...".
func (r Read) Format(limit int) string {
	text := appendValue(nil, r.value, limit)
	if len(text) > limit {
		return strings.ToValidUTF8(string(text[:limit]), "") + "..."
	}
	return string(text)
}

func appendValue(text []byte, value ref.Val, limit int) []byte {
	switch value := value.(type) {
	case types.String:
		return strconv.AppendQuote(text, string(value[:min(len(value), limit)]))
	case types.Bytes:
		return strconv.AppendQuote(text, string(value[:min(len(value), limit)]))
	case *types.Optional:
		if !value.HasValue() {
			return append(text, "absent"...)
		}
		return appendValue(text, value.GetValue(), limit)
	case traits.Mapper:
		text = append(text, '{')
		for i, key := range sortedKeys(value) {
			if len(text) > limit {
				break
			}
			text = append(appendValue(appendComma(text, i), key, limit), ": "...)
			text = appendValue(text, value.Get(key), limit)
		}
		return append(text, '}')
	case traits.Lister:
		text = append(text, '[')
		for i, items := 0, value.Iterator(); len(text) <= limit && items.HasNext() == types.True; i++ {
			text = appendValue(appendComma(text, i), items.Next(), limit)
		}
		return append(text, ']')
	}
	return fmt.Append(text, value.ConvertToType(types.StringType))
}

func appendComma(text []byte, item int) []byte {
	if item == 0 {
		return text
	}
	return append(text, ", "...)
}
