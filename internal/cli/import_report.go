package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/pack"
)

func (i *importing) report(p *page, plan *importer.Plan) {
	switch files := strings.Join(plan.Files(), ", "); {
	case files == "":
		p.line("Nothing has changed.")
	case i.dryRun:
		p.line("Would write %s.", files)
	default:
		p.line("Wrote %s.", files)
	}
	p.importChanges(plan)
	p.importNotes("Skipped:", plan.Skipped)
	p.importNotes("Notes:", plan.Notes)
	if len(plan.Hinted) > 0 {
		p.section("The server says that some of these only read. Its word is not enough, so they need approval.")
		p.line("For those that you know to be reads, import again with:")
		p.line("  --read %s", strings.Join(plan.Hinted, ","))
	}
	if len(plan.Changes) > 0 {
		p.importEnvironment(plan)
	}
	if len(plan.Changes) > 0 && !i.dryRun {
		i.reportNext(p, plan)
	}
}

func (p *page) importChanges(plan *importer.Plan) {
	if len(plan.Changes) > 0 {
		p.row(0)
	}
	for _, change := range plan.Changes {
		line := fmt.Sprintf("%-7s  %s %s %s", change.Action, change.Kind, change.Name, cmp.Or(change.From, change.To))
		if change.From != "" && change.To != "" && change.From != change.To {
			line += " -> " + change.To
		}
		if change.Kind == "Capability" {
			line += " (" + effectOf(plan, change) + ")"
		}
		p.line("%s", strings.TrimSpace(line))
		for _, detail := range change.Details {
			p.line("           %s", detail)
		}
	}
	if !plan.First && plan.PinField != "" {
		p.line("pinned   Release %s, in spec.%s", plan.Settings.Name, plan.PinField)
	}
}

func effectOf(plan *importer.Plan, change importer.Change) string {
	switch tool := plan.Pin.Tool(change.Name); {
	case !change.Write:
		return "read"
	case tool != nil && tool.Capability.Spec.Repeats() == spec.RepeatsSafe:
		return "write, safe to repeat"
	}
	return "write"
}

func (p *page) importNotes(title string, notes []importer.Note) {
	p.sectionOf(len(notes), title)
	for _, note := range notes {
		p.line("  %s: %s", note.About, note.Text)
	}
}

func (p *page) importEnvironment(plan *importer.Plan) {
	urls := map[string]bool{}
	for _, capability := range plan.Capabilities {
		urls[capability.Connection.URL] = true
	}
	p.section("Calls go to " + strings.Join(slices.Sorted(maps.Keys(urls)), ", ") + ".")
	if slices.ContainsFunc(slices.Collect(maps.Keys(urls)), isLoopback) {
		p.line("In a pod, a loopback address is the pod itself. Give --url the address that pods should use.")
	}
	if plan.First {
		p.line("Writes wait for approval by %s.", strings.Join(slices.Concat(plan.Settings.Approvers, plan.Settings.ApproverGroups), ", "))
	}
	switch plan.Release.Containment {
	case spec.ContainmentNetwork:
		p.line("Containment is Network: the agent's pod can reach only the gateway, DNS and each --allow-host (%s).",
			cmp.Or(strings.Join(plan.Release.AllowedHosts, ", "), "none yet; add your model's API"))
		p.line("That takes an init container with NET_ADMIN. If the service checks a credential, use --credential-env instead.")
	case spec.ContainmentNone:
		p.line("Containment is None: nothing stops the agent from calling the service directly.")
	default:
		unprotected := func(c spec.Capability) bool { return c.Risk.IsWrite() && c.Connection.Credential == nil }
		if slices.ContainsFunc(plan.Capabilities, unprotected) {
			p.line("A write has no credential, so the Release will not be Ready. Use --credential-env, or --containment Network.")
		}
	}
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	return ip.IsLoopback() || parsed.Hostname() == "localhost"
}

func (i *importing) reportNext(p *page, plan *importer.Plan) {
	p.importSecret(plan)
	name, dir := plan.Settings.Name, shellWord(i.Dir)
	apply := "kubectl apply -f " + dir
	if plan.ServerSide {
		apply += " --server-side"
	}
	p.section("Next:")
	p.line("  %s", apply)
	if !plan.First && plan.PinField != "" && plan.Release.Gates.Approval != "" {
		p.line("  kubectl writ status %s   # if an older pin serves, this names the sign-off to approve", name)
	}
	p.line("  kubectl writ status %s --wait", name)
	if plan.PinField == manifest.FieldCandidate {
		releaseFile := shellWord(filepath.Join(i.Dir, plan.ReleaseFile))
		p.line("  kubectl writ pin %s --release-file %s   # once the candidate has passed", dir, releaseFile)
		p.line("  %s", apply)
	}
	if plan.First {
		p.line("Then run the agent with the label %s=%s and the service account %s, and point it at $WRIT_MCP_URL.",
			v1alpha1.LabelRelease, name, plan.Release.ServiceAccounts[0])
	}
}

// importSecret prints commands that take the credential from the shell, so that it is in no file and no output.
func (p *page) importSecret(plan *importer.Plan) {
	secret := plan.Settings.SecretName()
	headers, origins := map[string]string{}, map[string]bool{}
	for _, capability := range plan.Capabilities {
		if credential := capability.Connection.Credential; credential != nil && credential.SecretRef.Name == secret {
			origin, _ := pack.Origin(capability.Connection.URL)
			headers[credential.SecretRef.Key], origins[origin] = credential.Header, true
		}
	}
	if len(headers) == 0 {
		return
	}
	p.section("Make the Secret, unless you have:")
	create := "kubectl create secret generic " + secret
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		variable := cmp.Or(plan.Settings.CredentialEnv, notInVariable.ReplaceAllString(strings.ToUpper(plan.Settings.Name+"_"+key), "_"))
		create += fmt.Sprintf(` --from-literal=%s="${%s:?}"`, shellWord(key), variable)
		if headers[key] == "" {
			p.line("  # $%s is sent as a bearer token.", variable)
		} else {
			p.line("  # $%s is the whole value of the header %s.", variable, headers[key])
		}
	}
	p.line("  %s", create)
	p.line("  kubectl annotate --overwrite secret %s %s", secret,
		shellWord(v1alpha1.AnnotationAllowedOrigins+"="+strings.Join(slices.Sorted(maps.Keys(origins)), ",")))
}

var (
	notInVariable = regexp.MustCompile(`[^A-Z0-9]`)
	plainWord     = regexp.MustCompile(`^[A-Za-z0-9_./:=,@-]+$`)
)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
