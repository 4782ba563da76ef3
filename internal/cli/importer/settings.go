package importer

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Settings are the choices that a directory remembers from one import to the next.
type Settings struct {
	// Name is that of the Release and the pack.
	Name string `json:"name"`
	// Source tells a directory's sources apart. It is empty for the one that goes by Name.
	Source string `json:"source,omitempty"`
	// Location is where import read the source, unless that is a Stdio server.
	Location string `json:"location,omitempty"`
	Stdio    *Stdio `json:"stdio,omitempty"`
	// URL is where pods reach the service, if the source does not say or says otherwise.
	URL     string   `json:"url,omitempty"`
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Errors say how the service reports an error, beyond what its protocol says.
	Errors []string `json:"errors,omitempty"`
	// Fixed holds NAME=VALUE for the parameters that the agent does not choose.
	Fixed []string `json:"fixed,omitempty"`
	// Slashes names the arguments of paths that may hold a slash.
	Slashes []string `json:"slashes,omitempty"`
	// CredentialEnv names the variable that holds the credential, which itself is never kept.
	CredentialEnv    string           `json:"credentialEnv,omitempty"`
	CredentialHeader string           `json:"credentialHeader,omitempty"`
	CredentialQuery  string           `json:"credentialQuery,omitempty"`
	CABundle         string           `json:"caBundle,omitempty"`
	Approvers        []string         `json:"approvers,omitempty"`
	ApproverGroups   []string         `json:"approverGroups,omitempty"`
	ServiceAccount   string           `json:"serviceAccount,omitempty"`
	Containment      spec.Containment `json:"containment,omitempty"`
	AllowedHosts     []string         `json:"allowedHosts,omitempty"`
}

// Or returns the settings, with each that is not set taken from others.
func (s Settings) Or(others Settings) Settings {
	or := func(list, other []string) []string {
		if list == nil {
			return other
		}
		return list
	}
	return Settings{
		Source: cmp.Or(s.Source, others.Source), Location: s.Location, Stdio: s.Stdio.or(others.Stdio),
		Name: cmp.Or(s.Name, others.Name), URL: cmp.Or(s.URL, others.URL),
		Include: or(s.Include, others.Include), Exclude: or(s.Exclude, others.Exclude), Errors: or(s.Errors, others.Errors),
		Fixed: or(s.Fixed, others.Fixed), Slashes: or(s.Slashes, others.Slashes),
		CredentialEnv: cmp.Or(s.CredentialEnv, others.CredentialEnv), CredentialHeader: cmp.Or(s.CredentialHeader, others.CredentialHeader),
		CredentialQuery: cmp.Or(s.CredentialQuery, others.CredentialQuery), CABundle: cmp.Or(s.CABundle, others.CABundle),
		Approvers: or(s.Approvers, others.Approvers), ApproverGroups: or(s.ApproverGroups, others.ApproverGroups),
		ServiceAccount: cmp.Or(s.ServiceAccount, others.ServiceAccount),
		Containment:    cmp.Or(s.Containment, others.Containment), AllowedHosts: or(s.AllowedHosts, others.AllowedHosts),
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Check says which flag to correct.
func (s Settings) Check() error {
	switch {
	case len(validation.IsDNS1035Label(s.Name)) > 0:
		return fmt.Errorf("%q cannot name a Release; give --name a letter, then up to 62 lower-case letters, digits and -", s.Name)
	case s.CredentialEnv != "" && !variableName.MatchString(s.CredentialEnv):
		// It is not quoted, since it may well be the credential.
		return errors.New("--credential-env takes the name of an environment variable, such as API_TOKEN, not its value")
	case s.CredentialHeader != "" && s.CredentialEnv == "":
		return errors.New("--credential-header needs --credential-env")
	case s.CredentialQuery != "" && (s.CredentialEnv == "" || s.CredentialHeader != ""):
		return errors.New("--credential-query needs --credential-env, and cannot be combined with --credential-header")
	case s.ServiceAccount != "" && len(validation.IsDNS1123Subdomain(s.ServiceAccount)) > 0:
		return fmt.Errorf("--service-account: %q is not the name of a service account", s.ServiceAccount)
	case s.URL != "":
		if faults := pack.CheckConnection(spec.Connection{URL: s.URL}); len(faults) > 0 {
			return fmt.Errorf("--url %s", faults[0].Message)
		}
	}
	_, err := s.errorRules()
	return errors.Join(err, s.checkSource(), s.checkStdio())
}

// SecretName names the Secret that holds the service's credentials.
func (s Settings) SecretName() string { return s.Prefix() + "-credential" }

// Certificates returns those in a PEM file, and leaves out any private key.
func Certificates(file []byte) (string, error) {
	var bundle []byte
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
	if bundle == nil {
		return "", errors.New("holds no PEM certificate")
	}
	return string(bundle), nil
}

func (s Settings) credential(key, header string) *spec.Credential {
	return &spec.Credential{SecretRef: spec.SecretKeyRef{Name: s.SecretName(), Key: key}, Header: header}
}

// connection reaches a service at --url, or else where its source says.
func (s Settings) connection(sourceURL string) spec.Connection {
	connection := spec.Connection{URL: cmp.Or(s.URL, sourceURL), CABundle: s.CABundle}
	if s.CredentialEnv != "" {
		connection.Credential = s.credential("credential", s.CredentialHeader)
		connection.Credential.Query = s.CredentialQuery
	}
	return connection
}
