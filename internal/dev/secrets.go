package dev

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/pack"
)

// Secrets are where credentials come from.
type Secrets struct {
	// Manifests are keyed by name.
	Manifests map[string]corev1.Secret
	// Getenv reads the environment, which has priority.
	Getenv func(string) string
	// Redirected holds the ids of the Capabilities whose URL the user chose, so that a Secret need not list its origin.
	Redirected map[string]bool
}

// SecretVariable returns the name of the environment variable for one key of a Secret.
func SecretVariable(ref spec.SecretKeyRef) string {
	return strings.Map(func(r rune) rune {
		if (r < 'A' || r > 'Z') && (r < '0' || r > '9') {
			return '_'
		}
		return r
	}, strings.ToUpper("WRIT_SECRET_"+ref.Name+"_"+ref.Key))
}

// Resolve fills in a Config's Secrets. A connection whose Secret is absent loses its credential, so that a local
// server which wants none works at once. The notes say so. They hold no value of a Secret, and nor does an error.
func (s Secrets) Resolve(config *Config) (notes []string, _ error) {
	config.Secrets = map[spec.SecretKeyRef]string{}
	for _, id := range slices.Sorted(maps.Keys(config.Connections)) {
		connection := config.Connections[id]
		refs := secretRefs(connection)
		absent := map[string]bool{}
		for _, ref := range refs {
			value, err := s.find(ref, connection, s.Redirected[id])
			if err != nil {
				return nil, err
			}
			if config.Secrets[ref] = value; value == "" {
				absent[ref.Name] = true
				notes = append(notes, fmt.Sprintf("Calls go out without the key %s of the Secret %s, which is not among the files. "+
					"To send it, set %s.", ref.Key, ref.Name, SecretVariable(ref)))
			}
		}
		if connection.Credential != nil && config.Secrets[connection.Credential.SecretRef] == "" {
			connection.Credential = nil
		}
		if connection.ClientCertificate != nil && absent[connection.ClientCertificate.Name] {
			connection.ClientCertificate = nil
		}
		if err := checkSecrets(connection, config.Secrets); err != nil {
			return nil, err
		}
		config.Connections[id] = connection
	}
	slices.Sort(notes)
	return slices.Compact(notes), nil
}

func certificateRefs(name string) (chain, key spec.SecretKeyRef) {
	return spec.SecretKeyRef{Name: name, Key: corev1.TLSCertKey}, spec.SecretKeyRef{Name: name, Key: corev1.TLSPrivateKeyKey}
}

func secretRefs(connection spec.Connection) (refs []spec.SecretKeyRef) {
	if connection.Credential != nil {
		refs = append(refs, connection.Credential.SecretRef)
	}
	if connection.ClientCertificate != nil {
		chain, key := certificateRefs(connection.ClientCertificate.Name)
		refs = append(refs, chain, key)
	}
	return refs
}

func (s Secrets) find(ref spec.SecretKeyRef, connection spec.Connection, redirected bool) (string, error) {
	clean := func(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) }
	if value := clean(s.Getenv(SecretVariable(ref))); value != "" {
		return value, nil
	}
	secret := s.Manifests[ref.Name]
	value, found := secret.StringData[ref.Key]
	if !found {
		value = string(secret.Data[ref.Key])
	}
	listed, restricted := secret.Annotations[v1alpha1.AnnotationAllowedOrigins]
	if !restricted {
		return clean(value), nil
	}
	var addresses []string
	if !redirected {
		addresses = append(addresses, connection.URL)
	}
	if oauth := connection.OAuth(); oauth != nil {
		addresses = append(addresses, oauth.TokenURL)
	}
	for _, address := range addresses {
		origin, _ := pack.Origin(address) // CheckConnection has passed it.
		if !pack.ListsOrigin(listed, origin) {
			return "", fmt.Errorf("the Secret %s may not be sent to %s; add that to its annotation %s",
				ref.Name, origin, v1alpha1.AnnotationAllowedOrigins)
		}
	}
	return clean(value), nil
}

func checkSecrets(connection spec.Connection, values map[spec.SecretKeyRef]string) error {
	if credential := connection.Credential; credential != nil && strings.ContainsFunc(values[credential.SecretRef], unicode.IsControl) {
		ref := credential.SecretRef
		return fmt.Errorf("the key %s of the Secret %s, or %s, must hold one line of text", ref.Key, ref.Name, SecretVariable(ref))
	}
	if ref := connection.ClientCertificate; ref != nil {
		chain, key := certificateRefs(ref.Name)
		if _, err := tls.X509KeyPair([]byte(values[chain]), []byte(values[key])); err != nil {
			return fmt.Errorf("the Secret %s needs a certificate in tls.crt and its key in tls.key: %w", ref.Name, err)
		}
	}
	return nil
}
