package model

import (
	"strconv"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Digest returns a hash of a list of strings.
func Digest(parts ...string) string {
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(strconv.Itoa(len(part)))
		joined.WriteByte(':')
		joined.WriteString(part)
	}
	return canon.DigestText(joined.String())
}

// Name derives the name of an object in the ledger API.
func Name(prefix string, parts ...string) string {
	const hexDigits = 20
	digest := Digest(parts...)
	return prefix + "-" + digest[len(digest)-hexDigits:]
}
