package expr

import (
	"cmp"
	"errors"
	"fmt"
	"net/mail"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// These functions fail on text that two programs could read differently, so that a rule and a tool never disagree.

func mapASCII(text string, change func(rune) rune) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII {
			return change(r)
		}
		return r
	}, text)
}

func replace(text, old, with string) (string, error) {
	// Only the arguments are charged for, so the result may not be much larger.
	if strings.Count(text, old)*len(with) > 16*(len(text)+len(with)) {
		return "", errors.New("the result would be too long")
	}
	return strings.ReplaceAll(text, old, with), nil
}

var hostPattern = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// normalHost returns a host name in lower case, with no final dot.
func normalHost(host string) (string, error) {
	host = strings.TrimSuffix(mapASCII(host, unicode.ToLower), ".")
	if _, err := netip.ParseAddr(host); err != nil && !hostPattern.MatchString(host) {
		return "", fmt.Errorf("%.80q is not a host name in ASCII", host)
	}
	return host, nil
}

func inDomain(host, domain string) (bool, error) {
	host, hostErr := normalHost(host)
	domain, domainErr := normalHost(domain)
	return strings.HasSuffix("."+host, "."+domain), cmp.Or(hostErr, domainErr)
}

func parseURL(text string) (any, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || parsed.Host == "" || parsed.User != nil || strings.Contains(text+parsed.Path, `\`) {
		return nil, fmt.Errorf("%.80q is not a URL with a scheme and a host, and with no user or backslash", text)
	}
	host, err := normalHost(parsed.Hostname())
	return map[string]any{
		"scheme": parsed.Scheme, "host": host, "port": parsed.Port(), "path": path.Clean("/" + parsed.Path), "query": parsed.RawQuery,
	}, err
}

func parseEmail(text string) (any, error) {
	parsed, err := mail.ParseAddress(text)
	// A second @, in a name or in quotes, could be taken for another recipient.
	if err != nil || strings.Count(text, "@") != 1 || strings.ContainsAny(parsed.Address, `%!, `) {
		return nil, fmt.Errorf("%.80q is not one plain email address", text)
	}
	local, domain, _ := strings.Cut(parsed.Address, "@")
	domain, err = normalHost(domain)
	return map[string]any{"address": local + "@" + domain, "local": local, "domain": domain}, err
}

// inDirectory compares paths as text, after resolving . and .. in them. A relative path is in no absolute directory.
func inDirectory(file, directory string) (bool, error) {
	if file == "" || directory == "" || strings.ContainsAny(file, "\\\x00") {
		return false, fmt.Errorf("%.80q is empty, or has a backslash or a NUL", file)
	}
	file, directory = path.Clean(file), path.Clean(directory)
	if directory == "." {
		return !path.IsAbs(file) && !strings.HasPrefix(file+"/", "../") && !strings.HasPrefix(file, "~"), nil
	}
	rest, inside := strings.CutPrefix(file+"/", strings.TrimSuffix(directory, "/")+"/")
	return inside && !strings.HasPrefix(rest, "../"), nil
}
