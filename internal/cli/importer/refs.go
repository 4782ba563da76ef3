package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/canon"
)

// located is a value of a document, and where that document is.
type located struct {
	value any
	in    *url.URL
	// base is the $id of the nearest schema around the value that has one.
	base *url.URL
}

// with returns another value of the same document. A value that is located already stays where it is.
func (l located) with(value any) located {
	if other, isLocated := value.(located); isLocated {
		return other
	}
	l.value = value
	if id, _ := l.members()["$id"].(string); id != "" && id[0] != '#' && l.in != nil {
		if base, err := cmp.Or(l.base, l.in).Parse(strings.TrimSuffix(id, "#")); err == nil {
			l.base = base
		}
	}
	return l
}

func (l located) members() map[string]any {
	object, _ := l.value.(map[string]any)
	return object
}

func (l located) text() string {
	text, _ := l.value.(string)
	return text
}

// member returns nothing if the value is not an object that has it.
func (l located) member(name string) located { return l.with(l.members()[name]) }

func (l located) items() []any {
	list, _ := l.value.([]any)
	return list
}

// decode fills a struct, and leaves numbers as they are written.
func (l located) decode(into any) error {
	text, err := json.Marshal(l.value)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be of type %s", strings.TrimPrefix(mistyped.Field+" ", " ")+"in the document", mistyped.Value)
	}
	return err
}

// documents reads the files that $refs name, each once.
type documents struct {
	client *http.Client
	// root is the directory or URL that they must be under. If it is nil, none is read.
	root *url.URL
	read map[string]readResult
	// named holds the schemas that have an $id or an anchor, by address.
	named map[string][]located
}

type readResult struct {
	tree any
	err  error
}

// locate turns a path or an http URL into a URL.
func locate(location string) (*url.URL, error) {
	if strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://") {
		parsed, err := url.Parse(location)
		if err != nil || parsed.User != nil {
			return nil, errors.New("the URL is malformed, or holds a user name; download the document, and import the file")
		}
		return parsed, nil
	}
	absolute, err := filepath.Abs(location)
	return &url.URL{Scheme: "file", Path: filepath.ToSlash(absolute)}, err
}

func (d *documents) fetch(ctx context.Context, address *url.URL) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if target, err := response.Location(); err == nil {
		return nil, fmt.Errorf("redirects to %s; import that, if you trust it", target.Redacted())
	}
	return nil, fmt.Errorf("answers with HTTP %d; if it needs a login, download the document and import the file", response.StatusCode)
}

// open reads only under the root, so that a document cannot copy local files into a schema, or fetch arbitrary URLs.
func (d *documents) open(ctx context.Context, address *url.URL) (io.ReadCloser, error) {
	errOutside := errors.New("is not under --ref-root; give that flag the directory or URL that $refs may read")
	if d.root == nil || address.Scheme != d.root.Scheme || address.Host != d.root.Host {
		return nil, errOutside
	}
	relative, inside := strings.CutPrefix(path.Clean(address.Path), strings.TrimSuffix(d.root.Path, "/")+"/")
	switch {
	case !inside:
		return nil, errOutside
	case address.Scheme != "file":
		return d.fetch(ctx, address)
	}
	return os.OpenInRoot(filepath.FromSlash(d.root.Path), filepath.FromSlash(relative))
}

func readTree(file io.ReadCloser, err error) readResult {
	if err != nil {
		return readResult{err: err}
	}
	defer file.Close()
	tree, err := manifest.ReadTree(file)
	return readResult{tree, err}
}

// preload reads every document that can be reached from a value. A failure counts only once a tool needs that document.
func (d *documents) preload(ctx context.Context, l located) {
	for _, item := range l.items() {
		d.preload(ctx, l.with(item))
	}
	object, _ := l.value.(map[string]any)
	for _, member := range object {
		d.preload(ctx, l.with(member))
	}
	d.register(l)
	ref, _ := object["$ref"].(string)
	address, _, err := splitRef(l.in, ref)
	if ref == "" || err != nil {
		return
	}
	if _, known := d.read[address.String()]; !known {
		result := readResult{err: fmt.Errorf("is past the limit of %d files", maxDocuments)}
		if len(d.read) < maxDocuments {
			result = readTree(d.open(ctx, address))
		}
		d.read[address.String()] = result
		d.preload(ctx, located{in: address}.with(result.tree))
	}
}

const maxDocuments = 10000

// register notes the names by which JSON Schema lets a $ref find a schema.
func (d *documents) register(l located) {
	add := func(address string) { d.named[address] = append(d.named[address], l) }
	if l.base != nil && l.member("$id").text() != "" {
		add(l.base.String())
	}
	for _, keyword := range []string{"$anchor", "$dynamicAnchor"} {
		if anchor := l.member(keyword).text(); anchor != "" {
			add(cmp.Or(l.base, l.in).String() + "#" + anchor)
			add(keyword + " " + anchor)
		}
	}
}

func splitRef(from *url.URL, ref string) (address *url.URL, pointer string, err error) {
	file, pointer, _ := strings.Cut(ref, "#")
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	if file == "" {
		return from, pointer, nil
	}
	address, err = from.Parse(file)
	return address, pointer, err
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// resolve returns what a $ref names, and its canonical address. Many documents give a schema an $id and still mean the
// file in its $refs, so those are looked for in both.
func (d *documents) resolve(from located, ref string) (located, string, error) {
	if target, address, found := d.resolveName(from, ref); found {
		return target, address, nil
	}
	address, pointer, err := splitRef(from.in, ref)
	if err != nil {
		return located{}, "", fmt.Errorf("the $ref %q is not a file and a JSON pointer", ref)
	}
	document := d.read[address.String()]
	if document.err != nil {
		return located{}, "", fmt.Errorf("the $ref %q: %w", ref, document.err)
	}
	target := located{in: address}.with(document.tree).descend(pointer)
	if target.value == nil {
		return located{}, "", fmt.Errorf("the $ref %q names nothing", ref)
	}
	return target, address.String() + "#" + pointer, nil
}

// resolveName follows a $ref to an $id or an anchor.
func (d *documents) resolveName(from located, ref string) (target located, address string, found bool) {
	if len(d.named) == 0 {
		return target, "", false
	}
	resource, fragment, err := splitRef(cmp.Or(from.base, from.in), ref)
	if err != nil {
		return target, "", false
	}
	address = resource.String() + "#" + fragment
	if anchored := d.named[address]; len(anchored) == 1 {
		target = anchored[0]
	} else if identified := d.named[resource.String()]; len(identified) == 1 {
		target = identified[0].descend(fragment)
	}
	return target, address, target.value != nil
}

// descend returns what a JSON pointer names, or nothing.
func (l located) descend(pointer string) located {
	if pointer != "" && pointer[0] != '/' {
		return located{}
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		value, _ := canon.Get(l.value, []string{unescapePointer.Replace(step)})
		l = l.with(value)
	}
	return l
}

// follow returns a value, or what its chain of $refs ends in.
func (d *documents) follow(l located) (located, error) {
	for range canon.MaxDepth {
		ref, isRef := l.member("$ref").value.(string)
		if !isRef {
			return l, nil
		}
		var err error
		if l, _, err = d.resolve(l, ref); err != nil {
			return l, err
		}
	}
	return l, errors.New("its $refs go round in a circle")
}

// load decodes a value that may be a $ref.
func (d *documents) load(l located, into any) (located, error) {
	l, err := d.follow(l)
	if err != nil {
		return l, err
	}
	return l, l.decode(into)
}
