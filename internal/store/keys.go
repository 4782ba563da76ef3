package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

// The tables that grow with every call are indexed by short keys, and not by the texts that they stand for.
// How a key is made is part of the stored format.

func digest(parts ...string) [sha256.Size]byte {
	joined := make([]byte, 0, 256)
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	return sha256.Sum256(joined)
}

// key identifies a name of a tenant. It is long enough that nobody can find two names with one key.
func key(tenant, name string) []byte {
	// With its length, this fills two words of an index in PostgreSQL.
	const size = 15
	sum := digest(tenant, name)
	return sum[:size]
}

// shortKey is for names that an agent cannot choose, or where two names with one key only make a check stricter.
func shortKey(parts ...string) int64 {
	sum := digest(parts...)
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// attemptKey keeps the start of an attempt's id, which is its time, so that recent attempts share a page of their index.
func attemptKey(tenant, attempt string) []byte {
	const start, rest = 6, 9
	return append([]byte(attempt[:min(start, len(attempt))]), key(tenant, attempt)[:rest]...)
}

var lastChainID atomic.Int64

// newChainID rises with time, so that the chains which are growing share pages. If two managers pick the same one,
// a transaction breaks a unique key and is tried again.
func newChainID() int64 {
	const randomBits = 10
	for {
		last := lastChainID.Load()
		if id := max(last+1, time.Now().UnixMicro()<<randomBits+rand.Int64N(1<<randomBits)); lastChainID.CompareAndSwap(last, id) {
			return id
		}
	}
}

// hexColumn is a column that holds the bytes of a text such as "sha256:1f…". Any other text is stored as it is.
type hexColumn struct {
	prefix string
	size   int
}

var hashColumn, keyIDColumn = hexColumn{"sha256:", sha256.Size}, hexColumn{"ed25519:", 8}

func (c hexColumn) value(text string) []byte {
	if digits, ok := strings.CutPrefix(text, c.prefix); ok && len(digits) == 2*c.size {
		if raw, err := hex.DecodeString(digits); err == nil {
			return raw
		}
	}
	return append([]byte{}, text...)
}

// into returns what scans the column into a text.
func (c hexColumn) into(text *string) scanBytes {
	return func(raw []byte) error {
		if len(raw) == c.size {
			raw = hex.AppendEncode(append(make([]byte, 0, 80), c.prefix...), raw)
		}
		*text = string(raw)
		return nil
	}
}
