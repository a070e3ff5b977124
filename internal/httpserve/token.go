package httpserve

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"os"
	"strings"

	"github.com/tallyline/tallyline/internal/usage"
)

// MinTokenLength is the length of the shortest token that a server accepts.
const MinTokenLength = 16

// ReadToken reads file or, if file is empty, the environment variable; `ps` would show a flag. It returns "" if the
// variable is unset. An empty token is refused, because it is usually a secret that failed to load.
func ReadToken(variable, file string) (string, error) {
	source := variable
	token, given := os.LookupEnv(variable)
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", usage.Errorf("--token-file: %w", err)
		}
		source = file
		token = string(content)
		given = true
	}
	token = strings.TrimSpace(token)
	if given && token == "" {
		return "", usage.Errorf("the token in %s is empty", source)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", usage.Errorf("the token in %s must be one line of ASCII, to fit in an HTTP header", source)
	}
	return token, nil
}

// HasBearerToken reports whether token is set and r carries it. It compares hashes, so that its timing does not
// reveal even the length of token.
func HasBearerToken(r *http.Request, token string) bool {
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	actual := sha256.Sum256([]byte(credentials))
	expected := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(actual[:], expected[:]) == 1 && strings.EqualFold(scheme, "Bearer") && token != ""
}
