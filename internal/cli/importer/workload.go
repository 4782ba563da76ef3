package importer

import (
	_ "embed"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
)

//go:embed workload.yaml.tmpl
var workloadText string

// workloadDocuments returns the Deployment and the Service of a stdio server, or none if it has no image.
func (p *Plan) workloadDocuments() ([]*document, error) {
	if p.Settings.Stdio == nil || p.Settings.Stdio.Image == "" {
		return nil, nil
	}
	layout, err := template.New("").Funcs(template.FuncMap{
		"q": manifest.Scalar,
		// The kubelet would expand $(NAME), and halve $$.
		"literal": func(text string) string { return manifest.Scalar(strings.ReplaceAll(text, "$", "$$")) },
	}).Parse(workloadText)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := layout.Execute(&text, p.Settings); err != nil {
		return nil, err
	}
	return splitDocuments(p.fileName("server"), text.String())
}

func (p *Plan) updateWorkload() error {
	documents, err := p.workloadDocuments()
	if err != nil {
		return err
	}
	p.next.Workload = map[string]json.RawMessage{}
	before := len(p.Changes)
	for _, next := range documents {
		kind := next.object.Kind
		if p.next.Workload[kind], err = canon.Marshal(valueOf(find(next.node))); err != nil {
			return err
		}
		if err := p.update(p.last.Workload[kind], next); err != nil {
			return err
		}
	}
	if len(p.Changes) > before && slices.Contains([]string{"docker", "podman"}, path.Base(p.Settings.Stdio.Command[0])) {
		p.note("Deployment "+p.Settings.ServerName(), "a pod cannot start a container; change its args to the image's own command")
	}
	// The server is now at a URL.
	for _, kind := range slices.Sorted(maps.Keys(p.last.Workload)) {
		if d := p.index[kind+" "+p.Settings.ServerName()]; d != nil && p.next.Workload[kind] == nil {
			p.note(kind+" "+d.object.Name, "no Capability calls it any more; delete it from "+d.file+" and from the cluster")
		}
	}
	return nil
}
