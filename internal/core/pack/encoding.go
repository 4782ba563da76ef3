package pack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
)

// place is a part of an HTTP request.
type place string

const (
	inPath      place = "the path"
	inQuery     place = "the query"
	inHeader    place = "a header"
	inCookie    place = "a cookie"
	inForm      place = "a URL-encoded form"
	inMultipart place = "a multipart form"
	asBody      place = "the whole body"
	inJSON      place = "a JSON or YAML body"
)

var (
	delimitedStyles = []spec.Style{spec.StyleSpaceDelimited, spec.StylePipeDelimited, spec.StyleTabDelimited}
	formStyles      = append([]spec.Style{spec.StyleForm, spec.StyleDeepObject}, delimitedStyles...)

	stylesOf = map[place][]spec.Style{
		inPath:      append([]spec.Style{spec.StyleSimple, spec.StyleLabel, spec.StyleMatrix}, delimitedStyles...),
		inHeader:    append([]spec.Style{spec.StyleSimple}, delimitedStyles...),
		inCookie:    {spec.StyleForm},
		inQuery:     formStyles,
		inForm:      formStyles,
		inMultipart: append([]spec.Style{spec.StyleFile}, formStyles...),
		asBody:      {spec.StyleFile},
	}
)

// placeOutsideBody returns where the operation names an argument, or "".
func placeOutsideBody(op spec.HTTPOperation, name string) place {
	switch {
	case strings.Contains(op.Path, "{"+name+"}"):
		return inPath
	case slices.Contains(op.Query, name):
		return inQuery
	case slices.Contains(slices.Collect(maps.Values(op.Headers)), name):
		return inHeader
	case slices.Contains(slices.Collect(maps.Values(op.Cookies)), name):
		return inCookie
	}
	return ""
}

// placeOf returns where the value with a key of http.encoding goes, and its path among the arguments.
func placeOf(op spec.HTTPOperation, key string) (place, []string) {
	path := []string{key}
	if outside := placeOutsideBody(op, key); outside != "" {
		return outside, path
	}
	if field, isField := strings.CutPrefix(key, op.Body+"."); isField && op.Body != "" {
		path = []string{op.Body, field}
	}
	switch {
	case !op.HasBody():
		return inQuery, path
	case key == op.Body:
		return asBody, path
	case spec.MediaType(op.ContentType) == spec.FormContentType:
		return inForm, path
	case spec.MediaType(op.ContentType) == spec.MultipartContentType:
		return inMultipart, path
	}
	return inJSON, path
}

func (c *Capability) checkEncodings(faults *contract.Faults, op spec.HTTPOperation) {
	for _, key := range slices.Sorted(maps.Keys(op.Encoding)) {
		at := "http.encoding." + key
		where, path := placeOf(op, key)
		switch {
		case !c.Input.MayHave(path) && op.FixedArguments()[key] == nil:
			faults.Addf(at, "names no argument; write a field of the argument that http.body names as BODY.FIELD")
		case where == inJSON, where == asBody && spec.IsForm(op.ContentType):
			faults.Addf(at, "would have no effect on %s; remove it, or name a field of a form", where)
		case slices.Contains(op.Joined, key):
			faults.Addf(at, "is also in http.joined; remove it there")
		default:
			*faults = append(*faults, checkEncoding(op.Encoding[key], where).Under(at)...)
			checkSentName(faults, op, key)
		}
	}
}

func checkSentName(faults *contract.Faults, op spec.HTTPOperation, key string) {
	e, at := op.Encoding[key], "http.encoding."+key+".name"
	switch {
	case e.Name == "", e.Style == spec.StyleMatrix:
	case !slices.Contains(op.Query, key):
		faults.Addf(at, "would have no effect; list the argument in http.query, or remove it")
	case slices.ContainsFunc(op.Query, func(other string) bool { return other != key && op.NameOf(other) == e.Name }):
		faults.Addf(at, "%q is the name of another argument in the query; choose another", e.Name)
	}
}

func checkEncoding(e spec.Encoding, where place) (faults contract.Faults) {
	checkOptionalEnum(&faults, "style", e.Style, stylesOf[where]...)
	for i := range faults {
		faults[i].Message += fmt.Sprintf(", the styles for %s", where)
	}
	if e.AllowReserved && where != inQuery && where != inForm {
		faults.Addf("allowReserved", "would have no effect in %s; remove it", where)
	}
	takesJSON := spec.IsJSON(e.ContentType) && e.Style == ""
	if e.Explode != nil && (e.Style == "" && !takesJSON || e.Style == spec.StyleFile) {
		faults.Addf("explode", "would have no effect; set a style that it applies to, or remove it")
	}
	switch {
	case e.ContentType == "":
	case where == asBody:
		faults.Addf("contentType", "would have no effect on the whole body; use http.contentType")
	case e.Style == spec.StyleFile:
		checkMediaRanges(&faults, "contentType", e.ContentType)
	case !mediaTypePattern.MatchString(e.ContentType):
		faults.Addf("contentType", "%q is not one media type, such as application/json", e.ContentType)
	case e.Style != "":
		faults.Addf("contentType", "and style are two ways to write the value; remove one")
	case !takesJSON && where != inMultipart:
		faults.Addf("contentType", "would have no effect in %s, unless it is JSON; remove it", where)
	}
	return faults
}

func checkMediaRanges(faults *contract.Faults, path, list string) {
	for item := range strings.SplitSeq(list, ",") {
		if !mediaTypePattern.MatchString(strings.ReplaceAll(strings.TrimSpace(item), "*", "x")) {
			faults.Addf(path, "%q is not a list of media types, such as \"text/csv, image/*\"", list)
			return
		}
	}
}
