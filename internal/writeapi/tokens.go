package writeapi

import (
	"github.com/tallyline/tallyline/internal/httpserve"
	"github.com/tallyline/tallyline/internal/usage"
)

// The environment variables that hold the tokens.
const (
	WriteTokenVariable = "TALLY_WRITE_TOKEN"
	AdminTokenVariable = "TALLY_ADMIN_TOKEN"
)

// Tokens are the API's credentials. The routes of an empty one refuse every request.
type Tokens struct{ Write, Admin string }

// ReadTokens reads the tokens from the environment. It returns a usage error unless they are safe to serve with.
func ReadTokens() (Tokens, error) {
	writeToken, err := readToken(WriteTokenVariable)
	if err != nil {
		return Tokens{}, err
	}
	adminToken, err := readToken(AdminTokenVariable)
	switch {
	case err != nil:
		return Tokens{}, err
	case writeToken == "" && adminToken == "":
		return Tokens{}, usage.Errorf("--http needs a token, on loopback too: set %s for events, %s for admin "+
			"commands, or both (`openssl rand -hex 24` generates one)", WriteTokenVariable, AdminTokenVariable)
	case writeToken == adminToken:
		return Tokens{}, usage.Errorf("%s and %s are equal, so every writer could run admin commands: change one",
			WriteTokenVariable, AdminTokenVariable)
	}
	return Tokens{Write: writeToken, Admin: adminToken}, nil
}

func readToken(variable string) (string, error) {
	token, err := httpserve.ReadToken(variable, "")
	if token != "" && len(token) < httpserve.MinTokenLength {
		return "", usage.Errorf("%s is too short: use at least %d characters", variable, httpserve.MinTokenLength)
	}
	return token, err
}
