package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
)

// visit is one request of one person.
type visit struct {
	kube
	frame
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	me      person
	rights  rights
	status  int
}

// tabs are the parts of the console, each with the resource that it reads.
var tabs = []tab{
	{Name: "Inbox", Path: "inbox", needs: "approvals"},
	{Name: "Runs", Path: "runs", needs: "runs"},
	{Name: "Decisions", Path: "decisions", needs: "decisions"},
	{Name: "Releases", Path: "releases", needs: "releases"},
	{Name: "Proposals", Path: "proposals", needs: "proposals"},
	{Name: "Memory", Path: "memories", needs: "memories"},
	{Name: "Mandates", Path: "mandates", needs: "mandates"},
	{Name: "Overview", Path: "overview", needs: "auditreports"},
}

var (
	errNoReason error = apierrors.NewBadRequest("give a reason, for the record")
	errNoButton error = apierrors.NewBadRequest("the form does not say what to do; use one of its buttons")
)

func (c *Console) serve(page func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		as, admitted := c.door.admit(w, r)
		if !admitted {
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), visitTimeout)
		defer cancel()
		v := &visit{kube: kube{c.client, as, r.PathValue("namespace")}, console: c, w: w, r: r.WithContext(ctx), status: http.StatusOK}
		err := v.begin()
		if err == nil {
			err = page(v)
		}
		if err != nil {
			var problem message
			v.status, problem = describe(err)
			v.show("message", problem.Title, problem)
		}
	}
}

func (v *visit) begin() (err error) {
	if err := v.r.ParseForm(); err != nil {
		return apierrors.NewBadRequest("the form or the address cannot be read: " + err.Error())
	}
	if v.me, err = v.whoAmI(v.ctx()); err != nil {
		return err
	}
	v.User, v.SignedIn, v.Here = v.me.Name, v.as != nil, v.r.URL.RequestURI()
	if v.namespace == "" {
		return nil
	}
	if err := checkNamespace(v.namespace); err != nil {
		return err
	}
	v.Namespace = v.namespace
	if v.rights, err = v.kube.rights(v.ctx()); err != nil {
		return err
	}
	for _, t := range tabs {
		verb := "list"
		if t.needs == "auditreports" {
			verb = "create"
		}
		if t.Current = strings.HasPrefix(v.r.URL.Path, v.path(t.Path)); v.rights.may(verb, t.needs) {
			v.Tabs = append(v.Tabs, t)
		}
	}
	return nil
}

func checkNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("%.80q is not the name of a namespace", name))
	}
	return nil
}

func (v *visit) ctx() context.Context { return v.r.Context() }

// name is that of the object which the page is about.
func (v *visit) name() string { return v.r.PathValue("name") }

// field returns what was typed, as one line.
func (v *visit) field(name string) string {
	return strings.Join(strings.Fields(v.r.FormValue(name)), " ")
}

// commandOptions passes on what the template "command" put in a form. A form that lacks a version changes nothing that exists.
func (v *visit) commandOptions() ledgerv1.CommandOptions {
	return ledgerv1.CommandOptions{IfResourceVersion: cmp.Or(v.field("version"), ledgerv1.VersionAbsent), IdempotencyKey: v.field("key")}
}

func (v *visit) path(elements ...string) string {
	path := "/n/" + v.namespace
	for _, element := range elements {
		path += "/" + url.PathEscape(element)
	}
	return path
}

// nextPage returns the address of this page further on, or nothing at the end.
func (v *visit) nextPage(token string) string {
	if token == "" {
		return ""
	}
	query := v.r.URL.Query()
	query.Set("after", token)
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}

func (v *visit) show(template, title string, page any) {
	v.Title, v.Page = title, page
	render(v.w, v.status, template, v.frame)
}

func (v *visit) goTo(path string) { http.Redirect(v.w, v.r, path, http.StatusSeeOther) }

// conclude ends a form. If it failed, its page is shown again with the reason, and with what was typed.
func (v *visit) conclude(err error, again func() error, next ...string) error {
	if err == nil {
		v.goTo(v.path(next...))
		return nil
	}
	v.complain(err)
	if again() != nil {
		return err
	}
	return nil
}

func (v *visit) complain(err error) {
	var problem message
	v.status, problem = describe(err)
	if v.Problem = &problem; v.r.Method != http.MethodPost {
		return
	}
	if problem.Title = "Nothing was recorded"; v.status >= http.StatusInternalServerError {
		problem.Title = "That may not have been recorded"
	}
}

// has reports whether a part of the page could be read, and if not has the page say so.
func (v *visit) has(part string, err error) bool {
	if apierrors.IsForbidden(err) {
		v.Omitted = append(v.Omitted, "Your role does not let you see "+part+".")
	} else if err != nil {
		v.Omitted = append(v.Omitted, "This page lacks "+part+": "+err.Error())
	}
	return err == nil
}

// describe says what went wrong, and what to do.
func describe(err error) (int, message) {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return http.StatusBadGateway, message{Title: "The cluster did not answer", Text: sentence(err.Error())}
	}
	status := int(refusal.ErrStatus.Code)
	switch details := refusal.ErrStatus.Details; {
	// Writ's own refusals have a cause, and say what to do. Those of RBAC have none.
	case status >= http.StatusBadRequest && !apierrors.IsUnexpectedServerError(err) && details != nil && len(details.Causes) > 0:
		return status, message{Title: "That was refused", Text: err.Error()}
	case status == http.StatusForbidden:
		return status, message{Title: "You do not have access to this", Text: "Ask an admin for a role that grants it.", Detail: err.Error()}
	case status == http.StatusNotFound:
		return status, message{Title: "That is not here", Text: "Check the address and the namespace.", Detail: err.Error()}
	case status == http.StatusServiceUnavailable:
		return status, message{Title: "The ledger is not answering", Text: "Writ's manager is down or still starting. Try again in a moment.", Detail: err.Error()}
	case status < http.StatusBadRequest:
		status = http.StatusBadGateway
	}
	return status, message{Title: "That did not work", Text: sentence(err.Error())}
}
