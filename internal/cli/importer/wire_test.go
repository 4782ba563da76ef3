package importer_test

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/canon"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway/upstream"
)

// wire calls an imported tool as the gateway would. It returns the request on one line, or why it was refused.
func (p *project) wire(tool, args string) string {
	p.Helper()
	capability, faults := pack.LoadCapability(p.capabilities()[tool].Definition)
	if len(faults) > 0 {
		p.Fatal(faults)
	}
	value, err := canon.Decode([]byte(args))
	p.must(err)
	if violations := capability.Input.Violations(value); len(violations) > 0 {
		return fmt.Sprint(violations)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		contentType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		text := string(body)
		if boundary := parameters["boundary"]; boundary != "" {
			text = strings.NewReplacer("--"+boundary+"--", "", "--"+boundary, "|", "Content-Disposition: form-data;", "", "Content-Type:", "").Replace(text)
		}
		parts := []string{r.RequestURI, r.Header.Get("Color"), r.Header.Get("Notion-Version"), r.Header.Get("Cookie"), contentType, text}
		_ = json.NewEncoder(w).Encode(strings.Join(strings.Fields(strings.Join(parts, " ")), " "))
	}))
	defer server.Close()
	result := upstream.NewSender().Send(p.Context(), upstream.Call{URL: server.URL, HTTP: capability.Spec.HTTP, Args: []byte(args)})
	if result.Problem != nil {
		return result.Problem.String()
	}
	var line string
	p.must(json.Unmarshal(result.Value, &line))
	return line
}

func (p *project) wantWire(tool, args, want string) {
	p.Helper()
	if got := p.wire(tool, args); got != want {
		p.Errorf("%s %s\n got %s\nwant %s", tool, args, got, want)
	}
}

// The values are those of the specification's examples of styles.
func TestEveryParameterStyle(t *testing.T) {
	values := []string{`"blue"`, `["blue","black"]`, `{"B":150,"G":200}`}
	for parameter, want := range map[string][3]string{
		"in: path":                                       {"/blue", "/blue,black", "/B,150,G,200"},
		"in: path, explode: true":                        {"/blue", "/blue,black", "/B=150,G=200"},
		"in: path, style: label":                         {"/.blue", "/.blue,black", "/.B,150,G,200"},
		"in: path, style: label, explode: true":          {"/.blue", "/.blue.black", "/.B=150.G=200"},
		"in: path, style: matrix":                        {"/;color=blue", "/;color=blue,black", "/;color=B,150,G,200"},
		"in: path, style: matrix, explode: true":         {"/;color=blue", "/;color=blue;color=black", "/;B=150;G=200"},
		"in: query":                                      {"/?color=blue", "/?color=blue&color=black", "/?B=150&G=200"},
		"in: query, explode: false":                      {"/?color=blue", "/?color=blue,black", "/?color=B,150,G,200"},
		"in: query, style: spaceDelimited":               {"/?color=blue", "/?color=blue%20black", "/?color=B%20150%20G%20200"},
		"in: query, style: pipeDelimited":                {"/?color=blue", "/?color=blue%7Cblack", "/?color=B%7C150%7CG%7C200"},
		"in: query, style: pipeDelimited, explode: true": {"/?color=blue", "/?color=blue&color=black", "/?B=150&G=200"},
		"in: query, style: deepObject, explode: true":    {"/?color=blue", "/?color%5B0%5D=blue&color%5B1%5D=black", "/?color%5BB%5D=150&color%5BG%5D=200"},
		"in: header":                                     {"/ blue", "/ blue,black", "/ B,150,G,200"},
		"in: header, explode: true":                      {"/ blue", "/ blue,black", "/ B=150,G=200"},
		"in: cookie":                                     {"/ color=blue", "/ color=blue; color=black", "/ B=150; G=200"},
		"in: cookie, explode: false":                     {"/ color=blue", "/ color=blue,black", "/ color=B,150,G,200"},
		"in: header, content: {application/json: {}}":    {`/ "blue"`, `/ ["blue","black"]`, `/ {"B":150,"G":200}`},
		"in: query, content: {application/json: {}}":     {"/?color=%22blue%22", "/?color=%5B%22blue%22%2C%22black%22%5D", "/?color=%7B%22B%22%3A150%2C%22G%22%3A200%7D"},
	} {
		t.Run(parameter, func(t *testing.T) {
			p, path := newProject(t), ""
			if strings.Contains(parameter, "path") {
				path = "{color}"
			}
			document := head + "paths:\n"
			for _, kind := range []string{"string", "array", "object", "[string, array, object]"} {
				// A fragment tells operations with one path apart.
				document += fmt.Sprintf("  '/%s#%s': {get: {operationId: %s, parameters: [{name: color, %s, schema: {type: %[2]s}}]}}\n",
					path, kind, strings.Replace(kind, "[string, array, object]", "any", 1), parameter)
			}
			p.load(document)
			for i, tool := range []string{"string", "array", "object"} {
				p.wantWire(tool, `{"color":`+values[i]+`}`, want[i])
				p.wantWire("any", `{"color":`+values[i]+`}`, want[i])
			}
		})
	}
}

func TestArgumentsGetNamesThatModelsAccept(t *testing.T) {
	p, long := newProject(t), strings.Repeat("k", 65)
	plan := p.load(head + `paths:
  /{file+}/{at}:
    get:
      operationId: find
      parameters:
        - {name: $top, in: query}
        - {name: top, in: query}
        - {name: "ids[]", in: query, explode: false, schema: {type: array}}
        - {name: "page[size]", in: query}
        - {name: Time<, in: query}
        - {name: Time>=, in: query}
        - {name: 名, in: query}
        - {name: ` + long + `, in: query}
        - {name: at, in: query}
        - {name: at, in: path, style: matrix}
        - {name: $c, in: cookie}
`)
	p.wantText(fmt.Sprint(plan.Notes), "page[size] as page_size")
	p.wantText(string(p.capabilities()["find"].InputSchema), "Sent as $top.")
	p.wantWire("find", `{"file":"a/b","at_path":"p","at":"q","top":"1","top_query":"2","ids":[1,2],"page_size":"3"}`,
		"/a%2Fb/;at=p?%24top=2&at=q&ids%5B%5D=1,2&page%5Bsize%5D=3&top=1")
	p.wantWire("find", `{"file":"a","at_path":"p","Time_lt":"1","Time_gte":"2","value":"3","`+long[:48]+`":"4","c":"5"}`,
		"/a/;at=p?Time%3C=1&Time%3E%3D=2&"+long+"=4&%E5%90%8D=3 %24c=5")
}

func TestASwaggerFileWithNoSchemeIsNoted(t *testing.T) {
	for schemes, noted := range map[string]bool{"[]": true, "[https]": false} {
		plan := newProject(t).load("swagger: '2.0'\nhost: shop.example\nschemes: " + schemes + "\npaths: {/a: {get: {}}}")
		if notes := fmt.Sprint(plan.Notes); strings.Contains(notes, "no scheme, so calls go to https://shop.example;") != noted {
			t.Errorf("with %s, the notes are %s", schemes, notes)
		}
	}
}

func TestEveryKindOfBody(t *testing.T) {
	const (
		form   = spec.FormContentType
		binary = "{type: string, format: binary}"
		object = "{schema: {type: object}}"
	)
	for name, c := range map[string]struct{ content, body, want string }{
		"Stripe's form": {
			form + ": {schema: {properties: {expand: {type: array}, meta: {anyOf: [{type: object}, {enum: ['']}]}}}, encoding: {expand: {style: deepObject, explode: true}, meta: {style: deepObject}}}",
			`{"expand":["a","b"],"meta":{"k":"v"}}`, form + " expand%5B0%5D=a&expand%5B1%5D=b&meta%5Bk%5D=v",
		},
		"a form's defaults": {
			form + ": {schema: {properties: {at: {type: object}, ids: {type: array}, lines: {items: {type: object}}}}}",
			`{"at":{"x":1},"ids":[1,2],"lines":[{},{}]}`, form + " at=%7B%22x%22%3A1%7D&ids=1&ids=2&lines=%7B%7D&lines=%7B%7D",
		},
		"a form's styles": {
			form + ": {schema: {properties: {at: {type: object}, ids: {type: array}, url: {type: string}}}, encoding: {at: {style: form}, ids: {style: pipeDelimited}, url: {allowReserved: true}}}",
			`{"at":{"x":1},"ids":[1,2],"url":"a:/b?c&d"}`, form + " x=1&ids=1%7C2&url=a:/b?c%26d",
		},
		"Kubernetes' patch": {
			"application/apply-patch+yaml: " + object + ", application/json-patch+json: " + object + ", application/merge-patch+json: " + object + ", application/strategic-merge-patch+json: " + object,
			`{"a":null}`, `application/strategic-merge-patch+json {"a":null}`,
		},
		"a merge patch":  {"application/json-patch+json: " + object + ", application/merge-patch+json: " + object, `{}`, "application/merge-patch+json {}"},
		"a JSON Patch":   {"application/json-patch+json: &l {schema: {type: array}}, application/merge-patch+json: *l", `[]`, "application/json-patch+json []"},
		"a range":        {"application/*+json: " + object, `{}`, "application/json {}"},
		"YAML":           {"application/yaml: " + object, `{"a":1}`, `application/yaml {"a":1}`},
		"text":           {"text/csv: {schema: " + binary + "}", `"a,b"`, "text/csv a,b"},
		"XML":            {"application/xml: " + object, `"<a/>"`, "application/xml <a/>"},
		"bytes":          {"application/octet-stream: {}", `{"base64":"aGk="}`, "application/octet-stream hi"},
		"one of a range": {"image/*: {schema: " + binary + "}", `{"text":"hi","contentType":"image/gif"}`, "image/gif hi"},
		"files": {
			form + ": {}, multipart/form-data: {schema: {allOf: [{required: [logo], properties: {logo: " + binary + ", more: {items: " + binary + "}}}, {properties: {meta: {type: object}, tags: {type: array}}}]}, encoding: {logo: {contentType: 'image/png, image/gif'}}}",
			`{"logo":{"base64":"aGk=","filename":"a.png"},"more":[{"text":"x","contentType":"text/plain"}],"meta":{"a":1},"tags":["p","q"]}`,
			`multipart/form-data | name="logo"; filename="a.png" image/png hi | name="meta" application/json {"a":1} | name="more"; filename="more" text/plain x | name="tags" p | name="tags" q`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			if plan := p.load(head + "paths: {/x: {patch: {operationId: x, requestBody: {content: {" + c.content + "}}}}}"); len(plan.Skipped) > 0 {
				t.Fatal(plan.Skipped)
			}
			p.wantWire("x", `{"body":`+c.body+`}`, "/x "+c.want)
		})
	}
}

func TestFixedParameters(t *testing.T) {
	const document = `openapi: 3.1.0
servers: [{url: "https://{region}.example/v1", variables: {region: {default: us}}}]
paths:
  /pages/{team}?action=list:
    get:
      operationId: x
      parameters:
        - {name: Notion-Version, in: header, schema: {type: string, default: "2025-09-03"}}
        - {name: Color, in: header, required: true, schema: {default: red}}
        - {name: format, in: query, required: true, schema: {enum: [json]}}
        - {name: size, in: query, required: true, schema: {type: integer, default: 20}}
`
	p := newProject(t)
	p.wantText(fmt.Sprint(p.load(document).Notes), "Notion-Version=2025-09-03", "--fixed")
	p.wantWire("x", `{"team":"a","size":5}`, "/pages/a?action=list&format=json&size=5 red 2025-09-03")
	p.wantText(p.wire("x", `{"team":"a","size":5,"Notion-Version":"1"}`), "additional properties")

	p.Settings.Fixed = []string{"Notion-Version=2026-03-11", "team=ops", "region=eu"}
	p.load(document)
	p.wantWire("x", `{"size":5}`, "/pages/ops?action=list&format=json&size=5 red 2026-03-11")
	p.wantText(p.capabilities()["x"].Connection.URL, "https://eu.example/v1")
	p.Settings.Fixed = []string{"notion=1"}
	_, err := p.try(document)
	p.wantText(fmt.Sprint(err), "--fixed notion: no imported operation")
}

func TestACredentialIsNoArgument(t *testing.T) {
	p := newProject(t)
	p.load(head + `components:
  securitySchemes: {oauth: {type: oauth2}, key: {type: apiKey, in: query, name: appid}, sid: {type: apiKey, in: cookie, name: sid}}
paths:
  /slack:
    post:
      operationId: slack
      security: [{oauth: []}]
      parameters: [{name: token, in: header, required: true}]
      requestBody: {content: {application/json: {schema: {required: [token], properties: {token: {description: Authentication token.}}}}}}
  /bare: {get: {operationId: bare, parameters: [{name: token, in: query, required: true, description: Your API token.}]}}
  /key: {get: {operationId: key, security: [{key: []}], parameters: [{name: appid, in: query, required: true}]}}
  /cookie: {get: {operationId: cookie, security: [{sid: []}], parameters: [{name: sid, in: cookie, required: true}]}}
  /page: {get: {operationId: page, security: [{oauth: []}], parameters: [{name: token, in: query, description: The next page.}]}}
`)
	for tool, want := range map[string]string{"slack": "oauth  ", "bare": "token  token", "key": "key  appid", "cookie": "sid Cookie "} {
		capability := p.capabilities()[tool]
		if c := capability.Connection.Credential; c == nil || c.SecretRef.Key+" "+c.Header+" "+c.Query != want {
			t.Errorf("%s has the credential %+v, want %q", tool, c, want)
		}
		if schema := string(capability.InputSchema); strings.Contains(schema, "token") || strings.Contains(schema, "required") {
			t.Errorf("%s takes %s", tool, schema)
		}
	}
	p.wantWire("page", `{"token":"2"}`, "/page?token=2")
}

func TestAKeyThatIsNoSecretCanBeFixed(t *testing.T) {
	const document = head + `components:
  securitySchemes: {app: {type: apiKey, in: query, name: key}, user: {type: apiKey, in: query, name: token}}
paths:
  /open: {get: {}}
  /both: {get: {operationId: both, security: [{app: [], user: []}]}}
  /trello:
    get:
      operationId: trello
      security: [{app: []}, {user: []}]
      parameters: [{name: key, in: query, required: true}, {name: token, in: query, required: true}]
`
	p := newProject(t)
	p.wantText(fmt.Sprint(p.load(document).Skipped), "app and user together", "key and token together", "--fixed")
	p.Settings.Fixed = []string{"key=7"}
	p.load(document)
	for _, tool := range []string{"both", "trello"} {
		p.wantWire(tool, `{}`, "/"+tool+"?key=7")
		p.wantText(p.capabilities()[tool].Connection.Credential.Query, "token")
	}
}

func TestASlashInAPath(t *testing.T) {
	const document = head + `paths:
  /labels/{name}: {get: {operationId: label}}
  /files/{path}: {get: {operationId: file, parameters: [{name: path, in: path, x-multi-segment: true}]}}
  /branches/{branch}: {get: {operationId: branch, parameters: [{name: branch, in: path, x-multi-segment: true}]}}
  /branches/{b}/keys: {get: {}}
`
	p := newProject(t)
	p.wantText(fmt.Sprint(p.load(document).Notes), "branch, name", "--slashes", "http.slashes")
	p.wantText(p.wire("label", `{"name":"kind/bug"}`), "http.slashes", "--slashes name")
	p.wantText(p.wire("branch", `{"branch":"main/keys"}`), "http.slashes")
	p.wantWire("file", `{"path":"a/b"}`, "/files/a%2Fb")
	p.Settings.Slashes = []string{"label.name"}
	p.load(document)
	p.wantWire("label", `{"name":"kind/bug"}`, "/labels/kind%2Fbug")
}

func TestResponsesSayWhatToAskForAndWhatIsASuccess(t *testing.T) {
	p := newProject(t)
	const document = head + `paths:
  /report: {get: {operationId: report, responses: {200: {content: {application/pdf: {}, text/csv: {}}}, 404: {content: {application/problem+json: {}}}}}}
  /both: {get: {operationId: both, responses: {200: {content: {application/json: {}, text/csv: {}}}, 302: {}}}}
  /zip: {get: {operationId: zip, responses: {302: {headers: {Location: {}}}}}}
  /job:
    post:
      operationId: job
      responses:
        202:
          headers: {Operation-Location: {}, Set-Cookie: {}, X-Auth-Token: {}, Content-Type: {}}
          content: {application/json: {schema: {properties: {ok: {type: boolean}}}}}
`
	p.wantText(fmt.Sprint(p.load(document).Notes), "--errors result.ok=false")
	p.Settings.Errors = []string{"result.ok=false"}
	p.load(document)
	for tool, want := range map[string]string{
		"report": "text/csv, application/pdf;q=0.5, application/problem+json;q=0.1 [] [] [200 201]",
		"both":   " [] [] [200 201]",
		"zip":    " [] [200 201 204 302] [200 201 302]",
		"job":    " [Operation-Location] [200 201 202 204] [200 201 202]",
	} {
		c := p.capabilities()[tool]
		applied := append(c.Outcome.Applied, spec.AnswerMatch{})[0]
		if got := fmt.Sprint(c.HTTP.Accept, " ", c.HTTP.ResponseHeaders, applied.Status, c.Outcome.Failed[0].Status); got != want {
			t.Errorf("%s: got %q, want %q", tool, got, want)
		}
	}
}

const swagger = `swagger: "2.0"
host: pets.example
basePath: /v2
schemes: [http, https]
produces: [text/csv]
securityDefinitions: {login: {type: basic}}
security: [{login: []}]
parameters:
  pet: {name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}
definitions:
  Pet: {required: [id, name], properties: {id: {readOnly: true}, name: {type: string, x-nullable: true}, mother: {$ref: "#/definitions/Pet"}}}
paths:
  /pets/{ids}:
    parameters: [{name: ids, in: path, required: true, type: array, items: {type: integer, maximum: 9007199254740993}}]
    get:
      operationId: find
      parameters:
        - {name: csv, in: query, type: array}
        - {name: multi, in: query, type: array, collectionFormat: multi}
        - {name: tsv, in: query, type: array, collectionFormat: tsv}
        - {name: Color, in: header, type: array, collectionFormat: pipes}
      responses: {200: {schema: {type: file}}}
    put: {operationId: replace, parameters: [{$ref: "#/parameters/pet"}], responses: {202: {}}}
    post: {operationId: tag, parameters: [{name: tags, in: formData, required: true, type: array}]}
    patch: {operationId: photo, parameters: [{name: photo, in: formData, type: file}, {name: note, in: formData, type: string}]}
`

func TestSwagger(t *testing.T) {
	p := newProject(t)
	if plan := p.load(swagger); len(plan.Skipped) > 0 {
		t.Fatal(plan.Skipped)
	}
	p.wantWire("find", `{"ids":[1,9007199254740993],"csv":[1,2],"multi":[1,2],"tsv":[1,2],"Color":[1,2]}`,
		"/pets/1,9007199254740993?csv=1,2&multi=1&multi=2&tsv=1%092 1|2")
	p.wantWire("replace", `{"ids":[1],"body":{"name":null}}`, `/pets/1 application/json {"name":null}`)
	p.wantText(p.wire("replace", `{"ids":[1],"body":{"name":"a","mother":{}}}`), "missing property 'name'")
	p.wantWire("tag", `{"ids":[1],"body":{"tags":["a","b"]}}`, "/pets/1 "+spec.FormContentType+" tags=a,b")
	p.wantWire("photo", `{"ids":[1],"body":{"photo":{"text":"hi"},"note":"n"}}`,
		`/pets/1 multipart/form-data | name="note" n | name="photo"; filename="photo" application/octet-stream hi`)
	find, replace := p.capabilities()["find"], p.capabilities()["replace"]
	got := []string{find.Connection.URL, find.Connection.Credential.Header, find.HTTP.Accept, fmt.Sprint(replace.Outcome.Applied[0].Status)}
	if diff := cmp.Diff([]string{"https://pets.example/v2", "Authorization", "text/csv", "[200 201 202 204]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLongDescriptionsGiveWayBeforeATool(t *testing.T) {
	p := newProject(t)
	plan := p.load(head + withBody("{properties: {description: {maxLength: 1, description: 'First. "+strings.Repeat("More. ", 40<<10)+"'}}}"))
	p.wantText(fmt.Sprint(plan.Notes), "shortened")
	p.wantText(string(p.capabilities()["x"].InputSchema), `{"description":"First.","maxLength":1}`)
}
