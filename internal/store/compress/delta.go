package compress

import (
	_ "embed" // For the dictionary.
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"sync"
)

// A delta is LZ77 over a window of the dictionary, the base and the text so far. It is written here because the
// libraries' encoders build tables of 32 to 512 KB for each base, which would take longer than storing the entry.
//
// It is a list of instructions. Each starts with a varint of its length times four, plus its kind.
const (
	opLiteral = iota // length bytes follow
	opHex            // length bytes follow, each of which stands for two lower-case hexadecimal digits
	opCopy           // a varint follows: how far back in the window to copy length bytes from
	opResume         // copy from as far back as the last opCopy did
)

// dictionary holds the field names and constants of Writ's records, and no user's data. It must never change.
//
//go:embed dictionary.txt
var dictionary []byte

const (
	tableBits = 12
	// minCopy is the length of the shortest copy, and of the bytes by which one is found.
	minCopy   = 6
	minResume = 3
	minHex    = 8
)

// table maps the hash of minCopy bytes to their last position in the window.
type table [1 << tableBits]int32

func hashAt(window []byte, at int) uint32 {
	const prime = 0x9E3779B185EBCA87
	return uint32(binary.LittleEndian.Uint64(window[at:]) << (64 - 8*minCopy) * prime >> (64 - tableBits))
}

func (t *table) add(window []byte, from, to, step int) {
	for at := from; at < min(to, len(window)-8); at += step {
		t[hashAt(window, at)] = int32(at) //nolint:gosec // No text comes near 2 GiB.
	}
}

var dictionaryTable = sync.OnceValue(func() (t *table) {
	t = new(table)
	t.add(dictionary, 0, len(dictionary), 1)
	return t
})

type deltaEncoder struct {
	table  table
	window []byte
}

var deltaEncoders = sync.Pool{New: func() any { return new(deltaEncoder) }}

func appendDelta(out, text, base []byte) []byte {
	e := deltaEncoders.Get().(*deltaEncoder)
	e.table, e.window = *dictionaryTable(), append(append(append(e.window[:0], dictionary...), base...), text...)
	start := len(dictionary) + len(base)
	// Two large texts are alike only if they hold the same arguments, and then they differ at their ends.
	head := len(dictionary) + min(len(base), Small/2)
	e.table.add(e.window, max(head, start-Small/2), start, 2)
	e.table.add(e.window, len(dictionary), head, 2)
	out = e.encode(out, start, len(base))
	if cap(e.window) <= 8*Small {
		deltaEncoders.Put(e)
	}
	return out
}

// encode appends the instructions that make the window from start on. distance is where the text's twin in the base is.
func (e *deltaEncoder) encode(out []byte, start, distance int) []byte {
	window, pending := e.window, start
	for at := start; at < len(window)-8; {
		hash := hashAt(window, at)
		found := int(e.table[hash])
		e.table[hash] = int32(at) //nolint:gosec // As in add.
		from, length := found, commonPrefix(window[found:], window[at:])
		if distance > 0 {
			if resumed := commonPrefix(window[at-distance:], window[at:]); resumed >= minResume && resumed+2 >= length {
				from, length = at-distance, resumed
			}
		}
		if length < minCopy && (length < minResume || at-from != distance) {
			at++
			continue
		}
		for at > pending && from > 0 && window[from-1] == window[at-1] {
			at, from, length = at-1, from-1, length+1
		}
		out = appendLiterals(out, window[pending:at])
		if at-from == distance {
			out = appendOp(out, opResume, length)
		} else {
			distance = at - from
			out = binary.AppendUvarint(appendOp(out, opCopy, length), uint64(distance)) //nolint:gosec // It is positive.
		}
		at += length
		pending = at
	}
	return appendLiterals(out, window[pending:])
}

// commonPrefix counts the bytes at the start of b that a has too. a is at least as long.
func commonPrefix(a, b []byte) (n int) {
	for ; n+8 <= len(b); n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func appendOp(out []byte, kind, length int) []byte {
	return binary.AppendUvarint(out, uint64(length<<2|kind)) //nolint:gosec // It is positive.
}

func appendLiterals(out, text []byte) []byte {
	for at := 0; at < len(text); {
		digits := 0
		for at+digits < len(text) && isHex(text[at+digits]) {
			digits++
		}
		if digits &^= 1; digits < minHex {
			at += digits + 1
			continue
		}
		if at > 0 {
			out = append(appendOp(out, opLiteral, at), text[:at]...)
		}
		out, _ = hex.AppendDecode(appendOp(out, opHex, digits/2), text[at:at+digits]) // They are all digits.
		text, at = text[at+digits:], 0
	}
	if len(text) == 0 {
		return out
	}
	return append(appendOp(out, opLiteral, len(text)), text...)
}

func isHex(c byte) bool { return c-'0' < 10 || c-'a' < 6 }

// applyDelta appends a text to out, and fails if that would pass its capacity.
func applyDelta(out, delta, base []byte) ([]byte, error) {
	start, distance := len(out), uint64(len(base))
	for len(delta) > 0 {
		op, n := binary.Uvarint(delta)
		if n <= 0 {
			return nil, ErrCorrupt
		}
		delta = delta[n:]
		kind, length, room := op&3, op>>2, uint64(cap(out)-len(out)) //nolint:gosec // It is not negative.
		if kind == opCopy {
			if distance, n = binary.Uvarint(delta); n <= 0 {
				return nil, ErrCorrupt
			}
			delta = delta[n:]
		}
		window := uint64(len(dictionary) + len(base) + len(out) - start) //nolint:gosec // It is not negative.
		switch {
		case kind == opLiteral && length <= min(room, uint64(len(delta))):
			out, delta = append(out, delta[:length]...), delta[length:]
		case kind == opHex && length <= min(room/2, uint64(len(delta))):
			out, delta = hex.AppendEncode(out, delta[:length]), delta[length:]
		case kind >= opCopy && length <= room && distance > 0 && distance <= window:
			out = appendCopy(out, start, base, int(distance), int(length)) //nolint:gosec // Both were just bounded.
		default:
			return nil, ErrCorrupt
		}
	}
	return out, nil
}

// appendCopy copies from the window: the dictionary, base, and out from start on. The copy may overlap what it makes.
func appendCopy(out []byte, start int, base []byte, distance, length int) []byte {
	for length > 0 {
		var source []byte
		switch before := distance - (len(out) - start); {
		case before > len(base):
			source = dictionary[len(dictionary)-(before-len(base)):]
		case before > 0:
			source = base[len(base)-before:]
		default:
			source = out[len(out)-distance:]
		}
		source = source[:min(length, len(source))]
		out, length = append(out, source...), length-len(source)
	}
	return out
}
