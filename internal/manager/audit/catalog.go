package audit

import (
	"encoding/json"
	"fmt"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
)

// catalog holds a pack's documents, by digest, and prepares those that a replay asks for.
type catalog struct {
	documents map[string]ledger.Document
	pins      map[string]*pack.Pin
}

func (c *catalog) add(document ledger.Document) error {
	if c.documents == nil {
		c.documents, c.pins = map[string]ledger.Document{}, map[string]*pack.Pin{}
	}
	c.documents[document.Digest] = document
	return checkDocument(document)
}

func (c *catalog) decode(kind ledger.Kind, name, digest string, into any) error {
	document := c.documents[digest]
	if document.Kind != kind {
		return fmt.Errorf("the %s %s: %w", kind, name, replay.ErrMissing)
	}
	return json.Unmarshal(document.Content, into)
}

func (c *catalog) pin(digest string) (*pack.Pin, error) {
	if pin := c.pins[digest]; pin != nil {
		return pin, nil
	}
	var refs spec.Pin
	if err := c.decode(ledger.KindPin, digest, digest, &refs); err != nil {
		return nil, err
	}
	p, err := prepare(c, ledger.KindPack, refs.Pack, pack.Load)
	capabilities := make([]*pack.Capability, len(refs.Capabilities))
	for i, ref := range refs.Capabilities {
		if err == nil {
			capabilities[i], err = prepare(c, ledger.KindCapability, ref, pack.LoadCapability)
		}
	}
	if err != nil {
		return nil, err
	}
	// Its faults would keep it from serving now. It did serve, and each part has matched its digest.
	c.pins[digest], _ = pack.NewPin(p, capabilities)
	return c.pins[digest], nil
}

func prepare[S, T any](c *catalog, kind ledger.Kind, ref spec.Ref, load func(S) (*T, contract.Faults)) (*T, error) {
	version, err := ref.Parse()
	if err != nil {
		return nil, err
	}
	var content S
	if err := c.decode(kind, version.String(), version.Digest, &content); err != nil {
		return nil, err
	}
	prepared, faults := load(content)
	if len(faults) > 0 {
		return nil, fmt.Errorf("the %s %s: %w", kind, version, faults)
	}
	return prepared, nil
}
