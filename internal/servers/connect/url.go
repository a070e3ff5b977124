// Package connect turns a URL into a Redis client: one server, Sentinel or
// Cluster. Its subpackage natsconn does the same for NATS, apart so that query
// links no NATS code. No error from either repeats a password.
package connect

import (
	"errors"
	"net"
	"net/url"
	"strings"
)

// ErrSetting marks a fault in a URL, a variable or a file that one names:
// trying again will not help.
var ErrSetting = errors.New("bad connection setting")

// ErrUnreachable marks a server that does not answer, but may later.
var ErrUnreachable = errors.New("cannot reach")

// ParseURL reads a server's URL, or a bare host:port. Unlike url.Parse, it
// never quotes its input.
func ParseURL(text, defaultScheme string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = defaultScheme + "://" + text
	}
	parsed, err := url.Parse(text)
	// An @ past the host means that a password held one of / ? #, and that part
	// of it has been taken for the host.
	if err != nil || strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@") || strings.Contains(text, "#") {
		return nil, errors.New("not a URL such as " + defaultScheme +
			"://user:password@host:port; in a password, write / ? # @ % as %2F %3F %23 %40 %25")
	}
	return parsed, nil
}

// IsNetworkError tells a failure to reach a server from a refusal by it.
func IsNetworkError(err error) bool {
	var operation *net.OpError
	if errors.As(err, &operation) && operation.Op == "remote error" {
		return false // a TLS alert
	}
	var network net.Error
	return errors.As(err, &network)
}
