package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/gateway/mcpwire"
)

const (
	// maxResources is how many resources may each get a Capability. With more, templates stand for them.
	maxResources = 100
	// maxFolders is how many templates and single resources import then aims for.
	maxFolders = 20
)

// chooseResources returns the resources and templates to import. It applies the filters early, so that no template
// lets the agent read what they leave out.
func chooseResources(listed mcpwire.Listing, s Settings) []*mcpRead {
	included, excluded := matcher(s.Include), matcher(s.Exclude)
	var templates, resources, barred, unwanted []*mcpRead
	for _, resource := range slices.Concat(listed.Templates, listed.Resources) {
		read := newResource(resource)
		switch t := (&tool{listing: read.listing, name: read.title}); {
		case excluded(t):
			barred = append(barred, read)
		case len(s.Include) > 0 && !included(t):
			unwanted = append(unwanted, read)
		case resource.URI == "":
			templates = append(templates, read)
		default:
			resources = append(resources, read)
		}
	}
	if len(resources) > maxResources {
		resources = uncovered(resources, templates)
	}
	if len(resources) > maxResources {
		folders := folderTemplates(resources)
		for _, folder := range folders {
			// A pattern matches itself, so the template is included as its resources were.
			folder.labels = append(folder.labels, s.Include...)
		}
		resources, templates = uncovered(resources, folders), append(templates, folders...)
	}
	for _, read := range templates {
		if read.unlisted {
			read.bar(slices.Concat(barred, unwanted), s.Exclude)
		} else if read.template != nil {
			read.bar(barred, s.Exclude)
		}
	}
	// Those that are left out are still listed, so that each name stays with its resource.
	return slices.Concat(templates, resources, slices.DeleteFunc(slices.Concat(barred, unwanted), func(read *mcpRead) bool {
		return len(listed.Resources) > maxResources && read.resource.URI != ""
	}))
}

// spelling returns the URI as rules see it, if the template can read the resource.
func (r *mcpRead) spelling(address string) (string, bool) {
	if r.template == nil {
		return "", false
	}
	values, fits := r.template.Match(address)
	if !fits || r.template.Check(values, func(string) bool { return false }) != nil {
		return "", false
	}
	return r.template.Expand(values), true
}

// uncovered returns the resources that none of the templates can read.
func uncovered(resources, templates []*mcpRead) []*mcpRead {
	return slices.DeleteFunc(resources, func(read *mcpRead) bool {
		return slices.ContainsFunc(templates, func(template *mcpRead) bool {
			_, covers := template.spelling(read.resource.URI)
			if covers {
				template.covered++
			}
			return covers
		})
	})
}

// folderTemplates returns a template for each folder of resources, at the deepest level that has few enough.
func folderTemplates(resources []*mcpRead) (templates []*mcpRead) {
	const maxDepth = 16
	var folders map[string][]string
	for depth := maxDepth; depth >= 0 && (folders == nil || len(folders) > maxFolders); depth-- {
		folders = map[string][]string{}
		for _, read := range resources {
			folder := folderOf(read.resource.URI, depth)
			folders[folder] = append(folders[folder], read.resource.URI)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		members, variable := folders[folder], "{name}"
		if slices.ContainsFunc(members, func(member string) bool { return strings.Contains(member[len(folder):], "/") }) {
			variable = "{+path}"
		}
		read := newResource(mcpwire.Resource{Name: folder, URITemplate: folder + variable, Description: "A resource under " + folder})
		if read.unlisted = true; len(members) > 1 && read.template != nil {
			read.key = "resources under " + folder
			templates = append(templates, read)
		}
	}
	// The narrowest that fits a resource is the one that reads it.
	slices.Reverse(templates)
	return templates
}

var uriRoot = regexp.MustCompile(`^[^:]*:/{0,3}`)

// folderOf returns a URI's scheme, and at most depth of the segments before its last.
func folderOf(address string, depth int) string {
	path, _, _ := strings.Cut(address, "?")
	root := uriRoot.FindString(path)
	segments := strings.SplitAfter(path[len(root):], "/")
	return root + strings.Join(segments[:min(depth, len(segments)-1)], "")
}

// bar keeps a template from reading some resources and templates, and whatever else the patterns name within it.
func (r *mcpRead) bar(others []*mcpRead, patterns []string) {
	prefix, _, _ := strings.Cut(r.resource.URITemplate, "{")
	barred := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		start, _, _ := strings.Cut(pattern, "*")
		overlaps := strings.HasPrefix(start, prefix) || (start != pattern && strings.HasPrefix(prefix, start))
		return !overlaps
	})
	byPattern := regexp.MustCompile(globs(barred))
	for _, other := range others {
		address := other.resource.URI
		if other.template != nil {
			// Its URIs have any text in place of each expression.
			address = templateExpression.ReplaceAllString(other.resource.URITemplate, anyText)
		}
		narrower := other.template == nil || len(other.template.Literal()) > len(r.template.Literal())
		if spelt, fits := r.spelling(address); fits && narrower && !byPattern.MatchString(spelt) {
			barred = append(barred, strings.ReplaceAll(spelt, anyText, "*"))
		}
	}
	if len(barred) > 0 {
		r.barred = &mcpwire.TextArgument{Pattern: globs(barred)}
	}
}

// anyText is a value that needs no escaping, and that no real URI has.
const anyText = "~any~text~"

var templateExpression = regexp.MustCompile(`\{[^}]*\}`)
