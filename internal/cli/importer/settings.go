package importer

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/pack"
)

// lockFile has an extension that kubectl apply passes over.
const lockFile = "import.lock"

// Settings are the choices that a directory remembers from one import to the next.
type Settings struct {
	// Name is that of the Release, the pack and the adapter.
	Name string `json:"name"`
	// URL is where pods reach the service, if the source does not say or says otherwise.
	URL     string   `json:"url,omitempty"`
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
	// Errors say how the service reports an error, beyond what its protocol says.
	Errors []string `json:"errors,omitempty"`
	// CredentialEnv names the variable that holds the credential, which itself is never kept.
	CredentialEnv    string           `json:"credentialEnv,omitempty"`
	CredentialHeader string           `json:"credentialHeader,omitempty"`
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
		Name: cmp.Or(s.Name, others.Name), URL: cmp.Or(s.URL, others.URL),
		Include: or(s.Include, others.Include), Exclude: or(s.Exclude, others.Exclude), Errors: or(s.Errors, others.Errors),
		CredentialEnv: cmp.Or(s.CredentialEnv, others.CredentialEnv), CredentialHeader: cmp.Or(s.CredentialHeader, others.CredentialHeader),
		CABundle:  cmp.Or(s.CABundle, others.CABundle),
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
	case s.ServiceAccount != "" && len(validation.IsDNS1123Subdomain(s.ServiceAccount)) > 0:
		return fmt.Errorf("--service-account: %q is not the name of a service account", s.ServiceAccount)
	case s.URL != "":
		if faults := pack.CheckConnection(spec.Connection{URL: s.URL}); len(faults) > 0 {
			return fmt.Errorf("--url %s", faults[0].Message)
		}
	}
	_, err := s.errorRules()
	return err
}

// SecretName names the Secret that holds the service's credentials.
func (s Settings) SecretName() string { return s.Name + "-credential" }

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
	}
	return connection
}

// lock is what the last import generated. Any difference between it and the files is an edit by the user.
type lock struct {
	Settings Settings  `json:"settings"`
	Type     string    `json:"type"`
	Created  time.Time `json:"created"`
	// Objects holds by kind all that import merges into, apart from the Capabilities.
	Objects map[string]json.RawMessage `json:"objects"`
	Tools   map[string]lockedTool      `json:"tools"`
	// Examples are those of a pack in the short form.
	Examples *examples `json:"examples,omitempty"`
}

type lockedTool struct {
	Key      string          `json:"key"`
	Declared declaration     `json:"declared,omitempty"`
	Base     json.RawMessage `json:"base,omitempty"`
	// Retired is the last version of a tool that is gone, so that it gets a higher one if it comes back.
	Retired string `json:"retired,omitempty"`
	// Edits are what the user had changed in a tool that is gone, to remind them if it comes back.
	Edits []string `json:"edits,omitempty"`
}

func readLock(dir string) (lock, error) {
	var last lock
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return last, nil
	} else if err != nil {
		return last, err
	}
	defer file.Close()
	text, err := manifest.ReadText(file)
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return last, fmt.Errorf("%s is damaged (%w); restore it, or import into another directory", file.Name(), err)
	}
	return last, nil
}

// LastSettings returns those of the last import into a directory, if there was one.
func LastSettings(dir string) (Settings, error) {
	last, err := readLock(dir)
	return last.Settings, err
}
