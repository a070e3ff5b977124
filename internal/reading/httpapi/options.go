package httpapi

import (
	"net"

	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/usage"
	"github.com/tallyline/tallyline/schema"
)

// TokenVariable is the environment variable from which `query serve` takes its token.
const TokenVariable = "TALLY_TOKEN"

// Options configure a server.
type Options struct {
	Address string
	// Token, if set, must accompany every read except those of PublicViews.
	Token string
	// PublicViews can be read without Token. If there are some and Token is empty, nothing else can be read.
	PublicViews []string
	// CORSOrigins are the origins, or "*", whose pages may read PublicViews.
	CORSOrigins []string
	Version     string // of the program, for the OpenAPI description
}

// isUnauthenticated reports whether every client may read everything, which is safe only on loopback.
func (o Options) isUnauthenticated() bool { return o.Token == "" && len(o.PublicViews) == 0 }

// resolveAddress returns the address to bind, or an error if binding it would expose private data.
func (o Options) resolveAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", o.Address)
	if err != nil {
		return nil, usage.Errorf("cannot listen on %q (%v); write it as HOST:PORT, such as 127.0.0.1:8080", o.Address, err)
	}
	if o.isUnauthenticated() && !address.IP.IsLoopback() {
		return nil, usage.Errorf("%q can be reached from other machines, so it needs a token: "+
			"set %s or --token-file (`openssl rand -hex 24` generates one)", o.Address, TokenVariable)
	}
	return address, nil
}

func (o Options) validateAccess() error {
	if o.Token != "" && len(o.Token) < httpserve.MinTokenLength {
		return usage.Errorf("the token is too short: use at least %d characters", httpserve.MinTokenLength)
	}
	if len(o.CORSOrigins) > 0 && len(o.PublicViews) == 0 {
		return usage.Errorf("--cors applies only to public views; name one with --public")
	}
	for _, view := range o.PublicViews {
		if err := schema.CheckName(view); err != nil {
			return usage.Errorf("--public takes the name of one view, and can be repeated: %w", err)
		}
	}
	return nil
}
