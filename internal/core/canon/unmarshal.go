package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var strict = jsonv2.JoinOptions(
	jsonv2.RejectUnknownMembers(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		jsonv2.UnmarshalFunc(unmarshalNumber),
		jsonv2.UnmarshalFunc(unmarshalAny),
	)),
)

// Unmarshal stores what Check accepts in v. Field names must match in case, and
// an unknown one is an error. A number bound for json.Number, json.RawMessage
// or any stays as written.
func Unmarshal(data []byte, v any) error {
	if err := Check(data); err != nil {
		return err
	}
	err := jsonv2.Unmarshal(data, v, strict)
	if mismatch, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		return withPath(mismatch.JSONPointer, cause(mismatch))
	}
	return err
}

func unmarshalNumber(data []byte, n *json.Number) error {
	switch jsontext.Value(data).Kind() {
	case '0':
		*n = json.Number(data)
	case 'n':
		*n = ""
	default:
		return errors.New("must be a number")
	}
	return nil
}

func unmarshalAny(data []byte, v *any) (err error) {
	*v, err = Decode(data)
	return err
}

// cause describes a type mismatch in terms of JSON, not of Go types.
func cause(mismatch *jsonv2.SemanticError) error {
	switch {
	case errors.Is(mismatch.Err, jsonv2.ErrUnknownName):
		return errors.New("unknown field")
	case mismatch.GoType == nil:
		return mismatch
	case mismatch.Err == nil || mismatch.JSONKind == '0' && reflect.Zero(mismatch.GoType).CanInt() && len(mismatch.JSONValue) > 0:
		return fmt.Errorf("must be %s", jsonType(mismatch.GoType))
	}
	return mismatch.Err
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	if reflect.Zero(t).CanInt() {
		return fmt.Sprintf("a whole number of at most %d bits", t.Bits())
	}
	return "a " + t.String()
}

// maxPathLength keeps an error readable whatever keys the sender chose.
const maxPathLength = 200

var (
	indexStep = regexp.MustCompile(`^[0-9]{1,9}$`)
	plainStep = regexp.MustCompile(`^[\w$@/-]{1,80}$`)
)

// withPath puts a path such as items[2].price before an error.
func withPath(pointer jsontext.Pointer, err error) error {
	var path strings.Builder
	for step := range pointer.Tokens() {
		if path.Len() > maxPathLength {
			path.WriteString("...")
			break
		}
		switch {
		case indexStep.MatchString(step):
			path.WriteString("[" + step + "]")
		case plainStep.MatchString(step):
			path.WriteString("." + step)
		default:
			fmt.Fprintf(&path, "[%.80q]", step)
		}
	}
	if path.Len() == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path.String(), "."), err)
}
