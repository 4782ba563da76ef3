package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Manifest returns objects as a file that kubectl can apply.
func Manifest(objects ...client.Object) ([]byte, error) {
	var manifest bytes.Buffer
	for _, object := range objects {
		manifest.WriteString("---\n")
		if err := json.NewEncoder(&manifest).Encode(object); err != nil {
			return nil, err
		}
	}
	return manifest.Bytes(), nil
}

// ReadDir returns the objects in the YAML files of one of the checkout's directories.
func (c *Cluster) ReadDir(dir string) ([]client.Object, error) {
	checkout := os.DirFS(c.Root)
	paths, err := fs.Glob(checkout, dir+"/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, path := range paths {
		if filepath.Base(path) == "kustomization.yaml" {
			continue
		}
		manifest, err := fs.ReadFile(checkout, path)
		if err != nil {
			return nil, err
		}
		read, err := c.Read(manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		objects = append(objects, read...)
	}
	return objects, nil
}

// Read returns the objects in a manifest: as their Go types, with unknown fields
// refused, or unstructured if Client has no type for them.
func (c *Cluster) Read(manifest []byte) ([]client.Object, error) {
	strict := serializer.NewCodecFactory(c.Client.Scheme(), serializer.EnableStrict).UniversalDeserializer()
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	var objects []client.Object
	for {
		var document json.RawMessage
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document) == 0 {
			continue
		}
		object, _, err := strict.Decode(document, nil, nil)
		if runtime.IsNotRegisteredError(err) {
			object, _, err = unstructured.UnstructuredJSONScheme.Decode(document, nil, nil)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object.(client.Object))
	}
}
