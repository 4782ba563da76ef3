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

// say prints one line, in which a source's text can only be read.
func (i *importing) say(format string, args ...any) {
	fmt.Fprintln(i.out, visible(fmt.Sprintf(format, args...)))
}

func (i *importing) section(title string, args ...any) {
	i.say("")
	i.say(title, args...)
}

func (i *importing) report(plan *importer.Plan) {
	switch files := strings.Join(plan.Files(), ", "); {
	case files == "":
		i.say("Nothing has changed.")
	case i.dryRun:
		i.say("Would write %s.", files)
	default:
		i.say("Wrote %s.", files)
	}
	i.reportChanges(plan)
	i.reportRemarks("Skipped:", plan.Skipped)
	i.reportRemarks("Notes:", plan.Notes)
	if len(plan.Hinted) > 0 {
		i.section("The server says that some of these only read. Its word is not enough, so they need approval.")
		i.say("For those that you know to be reads, import again with:")
		i.say("  --read %s", strings.Join(plan.Hinted, ","))
	}
	if len(plan.Changes) > 0 {
		i.reportEnvironment(plan)
	}
	if len(plan.Changes) > 0 && !i.dryRun {
		i.reportNext(plan)
	}
}

func (i *importing) reportChanges(plan *importer.Plan) {
	if len(plan.Changes) > 0 {
		i.say("")
	}
	for _, change := range plan.Changes {
		line := fmt.Sprintf("%-7s  %s %s %s", change.Action, change.Kind, change.Name, cmp.Or(change.From, change.To))
		if change.From != "" && change.To != "" && change.From != change.To {
			line += " -> " + change.To
		}
		if change.Kind == "Capability" {
			line += " (" + effectOf(plan, change) + ")"
		}
		i.say("%s", strings.TrimSpace(line))
		for _, detail := range change.Details {
			i.say("           %s", detail)
		}
	}
	if !plan.First && plan.PinField != "" {
		i.say("pinned   Release %s, in spec.%s", plan.Settings.Name, plan.PinField)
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

func (i *importing) reportRemarks(title string, remarks []importer.Remark) {
	if len(remarks) > 0 {
		i.section("%s", title)
	}
	for _, remark := range remarks {
		i.say("  %s: %s", remark.About, remark.Text)
	}
}

func (i *importing) reportEnvironment(plan *importer.Plan) {
	urls := map[string]bool{}
	for _, capability := range plan.Capabilities {
		urls[capability.Connection.URL] = true
	}
	i.section("Calls go to %s.", strings.Join(slices.Sorted(maps.Keys(urls)), ", "))
	if slices.ContainsFunc(slices.Collect(maps.Keys(urls)), isLoopback) {
		i.say("In a pod, a loopback address is the pod itself. Give --url the address that pods should use.")
	}
	if plan.First {
		i.say("Writes wait for approval by %s.", strings.Join(slices.Concat(plan.Settings.Approvers, plan.Settings.ApproverGroups), ", "))
	}
	switch plan.Release.Containment {
	case spec.ContainmentNetwork:
		i.say("Containment is Network: the agent's pod can reach only the gateway, DNS and each --allow-host (%s).",
			cmp.Or(strings.Join(plan.Release.AllowedHosts, ", "), "none yet; add your model's API"))
		i.say("That takes an init container with NET_ADMIN. If the service checks a credential, use --credential-env instead.")
	case spec.ContainmentNone:
		i.say("Containment is None: nothing stops the agent from calling the service directly.")
	default:
		if slices.ContainsFunc(plan.Capabilities, func(c spec.Capability) bool { return c.Risk.IsWrite() && c.Connection.Credential == nil }) {
			i.say("A write has no credential, so the Release will not be Ready. Use --credential-env, or --containment Network.")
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

func (i *importing) reportNext(plan *importer.Plan) {
	i.reportSecret(plan)
	name, dir := plan.Settings.Name, shellWord(i.Dir)
	apply := "kubectl apply -f " + dir
	if plan.ServerSide {
		apply += " --server-side"
	}
	i.section("Next:")
	i.say("  %s", apply)
	if !plan.First && plan.PinField != "" && plan.Release.Gates.Approval != "" {
		i.say("  kubectl writ status %s   # if an older pin serves, this names the sign-off to approve", name)
	}
	i.say("  kubectl writ status %s --wait", name)
	if plan.PinField == manifest.FieldCandidate {
		i.say("  kubectl writ pin %s --release-file %s   # once the candidate has passed", dir, shellWord(filepath.Join(i.Dir, plan.ReleaseFile)))
		i.say("  %s", apply)
	}
	if plan.First {
		i.say("Then run the agent with the label %s=%s and the service account %s, and point it at $WRIT_MCP_URL.",
			v1alpha1.LabelRelease, name, plan.Release.ServiceAccounts[0])
	}
}

// reportSecret leaves the credential to the shell, so that it is in no file and no output.
func (i *importing) reportSecret(plan *importer.Plan) {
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
	i.section("Make the Secret, unless you have:")
	create := "kubectl create secret generic " + secret
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		variable := cmp.Or(plan.Settings.CredentialEnv, notInVariable.ReplaceAllString(strings.ToUpper(plan.Settings.Name+"_"+key), "_"))
		create += fmt.Sprintf(` --from-literal=%s="${%s:?}"`, shellWord(key), variable)
		if headers[key] == "" {
			i.say("  # $%s is sent as a bearer token.", variable)
		} else {
			i.say("  # $%s is the whole value of the header %s.", variable, headers[key])
		}
	}
	i.say("  %s", create)
	i.say("  kubectl annotate --overwrite secret %s %s", secret,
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
