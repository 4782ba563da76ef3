package bridge

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Digest stands for a credential. The server can read all that the bridge can, so the bridge never has the credential.
type Digest [sha256.Size]byte

// DigestOf ignores the space around a credential, as the manager does when it reads a Secret.
func DigestOf(credential string) Digest {
	return sha256.Sum256([]byte(strings.TrimSpace(strings.TrimPrefix(credential, "\uFEFF"))))
}

func (d Digest) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := DigestOf(token)
	return strings.EqualFold(scheme, "Bearer") && strings.TrimSpace(token) != "" && subtle.ConstantTimeCompare(d[:], got[:]) == 1
}
