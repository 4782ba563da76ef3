package authorize

import (
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/core/pack"
)

// identity is how a call finds earlier requests and operations. It is empty for a call that Prepare refused.
type identity struct {
	// key is the idempotency key. argsDigest is of the arguments, and digestWithoutKey leaves out one that holds that key.
	key, argsDigest, digestWithoutKey string
	// callKey stands for the owner, the capability and the arguments. actionKey leaves out the owner and the idempotency key,
	// and is what a denial refuses. Only a write has an operationKey.
	callKey, actionKey, operationKey string
}

func (a *Action) identify() *rejection {
	var err error
	if a.argsDigest, err = canon.Digest(a.args); err != nil {
		return refuse(CodeArgumentsInvalid, "", "The arguments cannot be read: %v.", err).fix(argumentsFix)
	}
	if a.digestWithoutKey = a.argsDigest; a.tool.IsWrite() {
		if rej := a.readKey(); rej != nil {
			return rej
		}
	}
	a.makeKeys()
	return nil
}

func (a *Action) readKey() *rejection {
	const maxKey = 256
	a.key = a.Call.Key
	if path := a.keyPath(a.tool.Capability.Spec.Idempotency.KeyArgument, a.args); path != nil {
		value, _ := canon.Get(a.args, path)
		key, ok := subjectID(value)
		if !ok {
			return refuseUnbound(pack.Path{Root: pack.RootArgs, Fields: path}, "an idempotency key of up to 256 bytes of plain text")
		}
		a.digestWithoutKey, _ = canon.Digest(without(a.args, path))
		a.key = key
	}
	if len(a.key) > maxKey {
		return refuse(CodeArgumentsInvalid, "", "The idempotency key is over %d bytes.", maxKey).fix("Use a shorter one.")
	}
	return nil
}

func (a *Action) makeKeys() {
	a.callKey = saltedDigest(a.Salts.Call, "call", a.Run.Owner.Key(), a.tool.ID, a.argsDigest)
	a.actionKey = saltedDigest(a.Salts.Action, "action", a.tool.ID, a.digestWithoutKey)
	if a.key != "" {
		a.operationKey = model.Digest("key", a.tool.ID, a.key)
	} else if a.tool.IsWrite() {
		a.operationKey = a.callKey
	}
}

func saltedDigest(salt string, parts ...string) string {
	if salt == "" {
		return model.Digest(parts...)
	}
	// Nobody can search for a collision without the salt, so 128 bits are enough.
	return model.Digest(append(parts, salt)...)[:len("sha256:")+32]
}

// PerDigest has a value for each digest of a call's arguments: that of its action, and that of the call itself.
type PerDigest[T any] struct {
	Action T `json:"action,omitzero"`
	Call   T `json:"call,omitzero"`
}

// Digests returns those by which the call is found. They are empty if it looks for nothing.
func (a *Action) Digests() PerDigest[string] {
	if a.tool == nil {
		return PerDigest[string]{}
	}
	return PerDigest[string]{Action: a.actionKey, Call: a.callKey}
}

// AddSalts salts the Digests of a call that has them. A digest must always get the same salt, or never any.
func (a *Action) AddSalts(salts PerDigest[string]) {
	if a.Digests().Call == "" {
		return
	}
	a.Salts = salts
	if a.makeKeys(); a.enforced != nil {
		a.enforced.AddSalts(salts)
	}
}
