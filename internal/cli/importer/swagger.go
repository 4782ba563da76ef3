package importer

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/writ-dev/writ/api/spec"
)

// This file rewrites Swagger 2.0 as OpenAPI 3.0, one operation at a time. Schemas need no rewriting.
// kin-openapi's converter rounds numbers, and misses the default of collectionFormat and the document's own produces.

type tree = map[string]any

// upgradeRoot returns a document with its servers and security schemes where OpenAPI 3 has them.
func upgradeRoot(root located) located {
	upgraded := maps.Clone(root.members())
	upgraded["servers"] = swaggerServers(root, root)
	schemes := maps.Clone(root.member("securityDefinitions").members())
	for name, scheme := range schemes {
		if root.with(scheme).member("type").value == "basic" {
			schemes[name] = tree{"type": "http", "scheme": "basic"}
		}
	}
	upgraded["components"] = tree{"securitySchemes": schemes}
	return root.with(upgraded)
}

// swaggerServers returns the server for the schemes that the document or an operation lists.
func swaggerServers(root, scope located) []any {
	server := url.URL{Host: root.member("host").text(), Path: cmp.Or(root.member("basePath").text(), "/")}
	switch schemes := scope.member("schemes").items(); {
	case server.Host == "":
	case slices.Contains(schemes, "http") && !slices.Contains(schemes, "https"):
		server.Scheme = "http"
	case len(schemes) == 0 && root.in.Scheme != "file":
		server.Scheme = root.in.Scheme
	default:
		server.Scheme = "https"
	}
	return []any{tree{"url": server.String()}}
}

func (o *openAPI) upgrade(at operationAt) (operationAt, error) {
	mediaTypes := func(key string) []any {
		if own := at.operation.member(key); own.value != nil {
			return own.items()
		}
		return o.root.member(key).items()
	}
	declared, err := o.declaredParameters(at)
	if err != nil {
		return at, err
	}
	upgraded := tree{}
	maps.Copy(upgraded, at.operation.members())
	var parameters []any
	var fields []parameter
	for _, p := range declared {
		switch p.In {
		case "body":
			upgraded["requestBody"] = tree{
				"description": p.Description, "required": p.Required,
				"content": contentOf(mediaTypes("consumes"), spec.JSONContentType, tree{"schema": p.at.member("schema")}),
			}
		case "formData":
			fields = append(fields, p)
		default:
			parameters = append(parameters, upgradeParameter(p))
		}
	}
	if len(fields) > 0 && upgraded["requestBody"] == nil {
		upgraded["requestBody"] = formBody(fields, mediaTypes("consumes"))
	}
	if at.operation.member("schemes").value != nil {
		upgraded["servers"] = swaggerServers(o.root, at.operation)
	}
	responses := tree{}
	for status, response := range at.operation.member("responses").members() {
		// A response that cannot be read still has its status.
		followed, _ := o.documents.follow(at.operation.with(response))
		content := contentOf(mediaTypes("produces"), spec.JSONContentType, tree{"schema": followed.member("schema")})
		responses[status] = tree{"headers": followed.member("headers").value, "content": content}
	}
	upgraded["parameters"], upgraded["responses"] = parameters, responses
	at.item, at.operation = at.item.with(tree{}), at.operation.with(upgraded)
	return at, nil
}

func contentOf(mediaTypes []any, byDefault string, media tree) tree {
	content := tree{}
	for _, mediaType := range mediaTypes {
		content[fmt.Sprint(mediaType)] = media
	}
	if len(content) == 0 {
		content[byDefault] = media
	}
	return content
}

// upgradeParameter uses the parameter as its own schema, since conversion keeps only a schema's keywords.
func upgradeParameter(p parameter) tree {
	upgraded := collectionStyle(p)
	maps.Copy(upgraded, tree{"name": p.Name, "in": p.In, "description": p.Description, "required": p.Required, "schema": p.at})
	if p.at.member("type").value == nil {
		upgraded["schema"] = p.at.member("schema")
	}
	return upgraded
}

func collectionStyle(p parameter) tree {
	if p.at.member("type").value != "array" {
		return tree{}
	}
	format := p.at.member("collectionFormat").text()
	style := map[string]spec.Style{"ssv": spec.StyleSpaceDelimited, "tsv": spec.StyleTabDelimited, "pipes": spec.StylePipeDelimited}[format]
	return tree{"style": string(style), "explode": format == "multi"}
}

func formBody(fields []parameter, consumes []any) tree {
	properties, encoding, required := tree{}, tree{}, []any{}
	consumes = slices.DeleteFunc(slices.Clone(consumes), func(mediaType any) bool { return !spec.IsForm(fmt.Sprint(mediaType)) })
	for _, p := range fields {
		properties[p.Name], encoding[p.Name] = p.at, collectionStyle(p)
		if p.Required {
			required = append(required, p.Name)
		}
		if p.at.member("type").value == "file" {
			consumes = []any{spec.MultipartContentType}
		}
	}
	schema := tree{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	return tree{"content": contentOf(consumes, spec.FormContentType, tree{"schema": schema, "encoding": encoding})}
}
