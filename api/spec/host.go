package spec

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
)

var hostPattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9.])?$`)

// SplitHost reads an entry of allowedHosts: a name or an address, with a port unless that is 443.
func SplitHost(entry string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(entry)
	if err != nil {
		host, digits = entry, "443"
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if host = strings.ToLower(host); err != nil || number == 0 || (!hostPattern.MatchString(host) && net.ParseIP(host) == nil) {
		return "", 0, fmt.Errorf("%q is not HOST or HOST:PORT; leave out any scheme, path or wildcard", entry)
	}
	return host, uint16(number), nil
}
