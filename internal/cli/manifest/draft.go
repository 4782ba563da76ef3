package manifest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"text/template"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
)

//go:embed draft.yaml.tmpl
var draftTemplate string

// Draft wraps a bare pack in a ContextPack manifest, and guesses what it can of
// the rest. Each guess has a comment. What cannot be guessed safely is commented
// out, so that it stays a gap. Faults of the pack come as contract.Faults.
func Draft(bare Object) ([]byte, error) {
	loaded, faults := pack.Load(*bare.Pack)
	if len(faults) > 0 {
		return nil, faults
	}
	node, err := Node(bare.Pack.Document)
	if err != nil {
		return nil, err
	}
	document, err := Format(node)
	if err != nil {
		return nil, err
	}
	const indent = "    "
	document = indent + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n"+indent)
	layout, err := template.New("draft").Funcs(template.FuncMap{"q": Scalar}).Parse(draftTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, struct {
		APIVersion, Name, Document string
		*guesses
	}{v1alpha1.GroupVersion.String(), ObjectName(loaded.Version.String()), document, guess(loaded)})
	if err != nil {
		return nil, err
	}
	return out.Bytes(), checkUnchanged(bare.Pack.Document, out.Bytes())
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// ObjectName turns text into a valid part of a Kubernetes object's name.
func ObjectName(text string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

func checkUnchanged(document json.RawMessage, draft []byte) error {
	objects, err := Read("the draft", bytes.NewReader(draft))
	if err != nil {
		return err
	}
	if len(objects[0].Faults) > 0 {
		return errors.New("the pack cannot be written as YAML: " + objects[0].Faults.Error())
	}
	before, errBefore := canon.Digest(document)
	after, errAfter := canon.Digest(objects[0].Pack.Document)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	if before != after {
		return errors.New("the pack would change on its way through kubectl, which rounds each number to 64 bits; " +
			"shorten any longer number, or write it as a string")
	}
	return nil
}
