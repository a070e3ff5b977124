package httpapi

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tallyline/tallyline/internal/usage"
)

const anyOrigin = "*"

var (
	originPattern = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:.]+\])(:\d+)?/?$`)
	defaultPorts  = map[string]string{"http": ":80", "https": ":443"}
)

// corsPolicy holds the origins whose pages may read the responses to anonymous requests.
type corsPolicy struct{ origins []string }

func newCORSPolicy(origins []string) (corsPolicy, error) {
	var policy corsPolicy
	for _, origin := range origins {
		normalized, err := normalizeOrigin(origin)
		if err != nil {
			return policy, err
		}
		policy.origins = append(policy.origins, normalized)
	}
	return policy, nil
}

// normalizeOrigin returns origin as a browser writes it in the Origin header.
func normalizeOrigin(origin string) (string, error) {
	if origin == anyOrigin {
		return origin, nil
	}
	lowercase := strings.ToLower(origin)
	parsed, err := url.Parse(lowercase)
	if err != nil || !originPattern.MatchString(lowercase) {
		return "", usage.Errorf("--cors %q is not an origin: write SCHEME://HOST[:PORT] in ASCII with no path or "+
			"wildcard, such as https://game.example, or * for every origin", origin)
	}
	return parsed.Scheme + "://" + strings.TrimSuffix(parsed.Host, defaultPorts[parsed.Scheme]), nil
}

// allowOrigin sets the CORS headers of the response to r, and reports whether the origin of r is allowed.
func (p corsPolicy) allowOrigin(header http.Header, r *http.Request) bool {
	if len(p.origins) == 0 || !strings.HasPrefix(r.URL.Path, "/v1/") {
		return false
	}
	header.Set("Vary", "Origin")
	origin := r.Header.Get("Origin")
	if slices.Contains(p.origins, anyOrigin) {
		origin = anyOrigin
	}
	if !slices.Contains(p.origins, origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After")
	return true
}

// writePreflight does not allow Authorization, so a page on another origin cannot send the token.
func writePreflight(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Access-Control-Allow-Methods", "GET, HEAD")
	header.Set("Access-Control-Allow-Headers", "Cache-Control, Content-Type, Last-Event-ID")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
