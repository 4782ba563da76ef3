package contract

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
)

// ParsePack reads a pack, and lists every way in which it breaks the published schema. Even with faults, the pack holds
// what could be read, so that other checks can continue. It is nil only if raw is not a JSON object.
func ParsePack(raw []byte) (*Pack, Faults) {
	value, err := canon.Decode(raw)
	if err != nil {
		return nil, Faults{{Message: err.Error()}}
	}
	var r shapeReader
	if _, ok := as[map[string]any](&r, "", value, "an object"); !ok {
		return nil, r.faults
	}
	pack := &Pack{}
	r.object("", value, reflect.ValueOf(pack).Elem())
	return pack, r.faults
}

// shapeReader fills Go values from decoded JSON. Unlike encoding/json it goes
// on after a fault, and knows what is required.
type shapeReader struct{ faults, unknown Faults }

// read stores value in target. The tag of a list or map applies to its items.
func (r *shapeReader) read(path string, value any, target reflect.Value, tag reflect.StructTag) {
	if value == nil && tag.Get("shape") == "nullable" {
		return
	}
	switch field := target.Addr().Interface().(type) {
	case *json.RawMessage:
		*field = r.raw(path, value, tag)
	case *time.Time:
		*field = r.time(path, value)
	case *json.Number:
		if r.number(path, value, tag) != nil {
			*field = value.(json.Number)
		}
	case *int64:
		*field = r.integer(path, value, tag)
	case *bool:
		*field, _ = as[bool](r, path, value, "true or false")
	case *string:
		*field = r.text(path, value, strings.Fields(tag.Get("enum")))
	case *spec.ApprovalMode:
		*field = spec.ApprovalMode(r.text(path, value, modeNames()))
	case *spec.ActionRisk:
		r.closed(path, value, target, func() Faults { return CheckRisk(*field) })
	case *RiskPolicy:
		r.closed(path, value, target, field.check)
	default:
		r.composite(path, value, target, tag)
	}
}

func (r *shapeReader) composite(path string, value any, target reflect.Value, tag reflect.StructTag) {
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		r.read(path, value, target.Elem(), tag)
	case reflect.Slice:
		items, _ := as[[]any](r, path, value, "a list")
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			r.read(index(path, i), item, target.Index(i), tag)
		}
	case reflect.Map:
		members, _ := as[map[string]any](r, path, value, "an object")
		target.Set(reflect.MakeMap(target.Type()))
		for _, name := range slices.Sorted(maps.Keys(members)) {
			item := reflect.New(target.Type().Elem()).Elem()
			r.read(path+"."+name, members[name], item, tag)
			target.SetMapIndex(reflect.ValueOf(name), item)
		}
	default:
		r.noteUnknown(path, r.object(path, value, target), target.Type())
	}
}

// object fills a struct, and returns the members for which it has no field.
func (r *shapeReader) object(path string, value any, target reflect.Value) map[string]any {
	members, ok := as[map[string]any](r, path, value, "an object")
	if !ok {
		return nil
	}
	for field, fieldValue := range target.Fields() {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		if member, present := members[name]; present {
			r.read(join(path, name), member, fieldValue, field.Tag)
			delete(members, name)
		} else if !optional {
			r.faults.Addf(join(path, name), "is required")
		}
	}
	return members
}

// closed fills a struct that allows no other members, and adds what check finds
// in the fields that could be read.
func (r *shapeReader) closed(path string, value any, target reflect.Value, check func() Faults) {
	before := len(r.faults)
	others := r.object(path, value, target)
	unread := map[string]bool{}
	for _, fault := range r.faults[before:] {
		unread[fault.Path] = true
	}
	for _, fault := range check().Under(path) {
		if !unread[path] && !unread[fault.Path] {
			r.faults = append(r.faults, fault)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		r.faults.Addf(path+"."+name, "is not a known field; %s", Suggest(name, keysOf(target.Type()), "remove it or correct its name"))
	}
}

func (r *shapeReader) raw(path string, value any, tag reflect.StructTag) json.RawMessage {
	if tag.Get("shape") == "object" {
		if _, ok := as[map[string]any](r, path, value, "an object"); !ok {
			return nil
		}
	}
	data, err := marshal(value)
	if err != nil {
		r.faults.Addf(path, "%v", err)
	}
	return bytes.TrimSpace(data)
}

func (r *shapeReader) text(path string, value any, allowed []string) string {
	text, ok := as[string](r, path, value, "a string")
	if ok && len(allowed) > 0 {
		r.faults.oneOf(path, text, allowed)
	}
	return text
}

func (r *shapeReader) time(path string, value any) time.Time {
	text, ok := as[string](r, path, value, "a string")
	// RFC 3339 allows a lower-case t and z, which Go does not.
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if ok && err != nil {
		r.faults.Addf(path, "must be an RFC 3339 time such as 2026-01-31T09:00:00Z, not %s", quote(text))
	}
	return parsed
}

// number returns nil unless value is a number within the tag's bounds.
func (r *shapeReader) number(path string, value any, tag reflect.StructTag) *big.Rat {
	written, ok := as[json.Number](r, path, value, "a number")
	if !ok {
		return nil
	}
	n, err := canon.Rat(written)
	if err != nil {
		r.faults.Addf(path, "%v", err)
		return nil
	}
	if least, ok := new(big.Rat).SetString(tag.Get("min")); ok && n.Cmp(least) < 0 {
		r.faults.Addf(path, "must be at least %s, not %s", tag.Get("min"), written)
		return nil
	}
	if most, ok := new(big.Rat).SetString(tag.Get("max")); ok && n.Cmp(most) > 0 {
		r.faults.Addf(path, "must be at most %s, not %s", tag.Get("max"), written)
		return nil
	}
	return n
}

func (r *shapeReader) integer(path string, value any, tag reflect.StructTag) int64 {
	switch n := r.number(path, value, tag); {
	case n == nil:
	case !n.IsInt():
		r.faults.Addf(path, "must be a whole number, not %s", value)
	case !n.Num().IsInt64():
		r.faults.Addf(path, "must fit in 64 bits, which %s does not", value)
	default:
		return n.Num().Int64()
	}
	return 0
}

func as[T any](r *shapeReader, path string, value any, want string) (T, bool) {
	typed, ok := value.(T)
	if !ok {
		r.faults.Addf(path, "must be %s, not %s", want, describe(value))
	}
	return typed, ok
}

func describe(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "the string " + quote(value)
	case json.Number:
		return "the number " + value.String()
	case []any:
		return "a list"
	default:
		return "an object"
	}
}

func modeNames() []string {
	var names []string
	for _, mode := range spec.ApprovalModes() {
		names = append(names, string(mode))
	}
	return names
}

// descriptive lists the parts of a pack in which a misspelt key does no harm: they decide no call, or do so only through
// required keys.
var descriptive = []string{"contract_meta", "pack_meta", "intelligence_refs", "business_context", "tone_and_comms"}

// UnknownKeys lists the keys that nothing reads, in the parts of a pack that decide calls. The published schema allows
// them, but a misspelt key would silently drop a rule. Keys that start with x- are left alone.
func UnknownKeys(raw []byte) Faults {
	value, _ := canon.Decode(raw)
	var r shapeReader
	r.read("", value, reflect.ValueOf(&Pack{}).Elem(), "")
	return r.unknown
}

// noteUnknown reports the members of an object for which its struct has no field.
func (r *shapeReader) noteUnknown(path string, others map[string]any, target reflect.Type) {
	if part, _, _ := strings.Cut(path, "."); slices.Contains(descriptive, part) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if !strings.HasPrefix(name, "x-") && (path != "" || name != "$schema") {
			r.unknown.Addf(join(path, name), "is not a known field; %s",
				Suggest(name, keysOf(target), "remove it, or start its name with x-"))
		}
	}
}

func keysOf(object reflect.Type) (keys []string) {
	for field := range object.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// Suggest asks whether the known name closest to a misspelt one was meant. If none is close, it returns otherwise.
func Suggest(name string, known []string, otherwise string) string {
	const longest = 256
	plain := func(text string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(text)) }
	if name = plain(name); len(name) > longest {
		return otherwise
	}
	best := len(name)/3 + 1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(name, plain(candidate)); distance < best {
			best, otherwise = distance, fmt.Sprintf("did you mean %q?", candidate)
		}
	}
	return otherwise
}
