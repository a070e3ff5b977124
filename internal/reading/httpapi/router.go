package httpapi

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/tallyline/tallyline/aggregates"
	"github.com/tallyline/tallyline/internal/dashboard"
	"github.com/tallyline/tallyline/internal/httpserve"
)

// The Trusted Types directive makes the browser refuse innerHTML and similar sinks, so that no later change to the
// dashboard can turn a member's name into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'"

// router authenticates each request, and passes it to the full API, the public API or the dashboard.
type router struct {
	options   Options
	cors      corsPolicy
	fullAPI   *api
	publicAPI *api // nil if there are no public views
	mux       *http.ServeMux
}

// newRouter returns a router whose event streams end when shutdown is closed.
func newRouter(options Options, cors corsPolicy, reader *aggregates.Reader, shutdown <-chan struct{}) *router {
	rt := &router{
		options: options,
		cors:    cors,
		fullAPI: newAPI(fullAccess{reader: reader}, fullLimits, shutdown),
		mux:     http.NewServeMux(),
	}
	if len(options.PublicViews) > 0 {
		rt.publicAPI = newAPI(newPublicAccess(reader, options.PublicViews), publicLimits, shutdown)
	}
	// The dashboard's files contain no data, so a browser can load them before it has the token.
	rt.mux.Handle("/", dashboard.Handler())
	rt.mux.HandleFunc("/v1/openapi.json", rt.serveOpenAPI)
	rt.mux.Handle("/v1/watch", rt.authorize((*api).serveWatch))
	rt.mux.Handle("/v1/export/", rt.authorize(newExporter(reader).serveExport))
	rt.mux.Handle("/v1/", rt.authorize((*api).serveRead))
	return rt
}

// ServeHTTP applies the rules that hold for every path.
func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	isCrossOrigin := isAnonymous(r) && rt.cors.allowOrigin(header, r)
	switch {
	case rt.options.isUnauthenticated() && !isLoopbackHost(r.Host):
		// DNS rebinding: a web page can resolve its own name to 127.0.0.1, but it cannot forge Host.
		failureClasses.WriteFailure(w, errHost)
	case isCrossOrigin && r.Method == http.MethodOptions:
		writePreflight(w)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		failureClasses.WriteFailure(w, errMethod)
	default:
		rt.mux.ServeHTTP(w, r)
	}
}

// authorize calls serve on the API that the request may use, and writes its error.
func (rt *router) authorize(serve func(*api, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch {
		case rt.hasFullAccess(r):
			err = serve(rt.fullAPI, w, r)
		case rt.publicAPI != nil && isAnonymous(r):
			err = serve(rt.publicAPI, w, r)
		default:
			err = errToken
		}
		if err != nil {
			failureClasses.WriteFailure(w, err)
		}
	}
}

func (rt *router) serveOpenAPI(w http.ResponseWriter, r *http.Request) {
	isPublic := rt.publicAPI != nil && !rt.hasFullAccess(r)
	description, err := describeAPI(rt.options, isPublic)
	if err != nil {
		failureClasses.WriteFailure(w, err)
		return
	}
	httpserve.WriteJSON(w, http.StatusOK, description)
}

func (rt *router) hasFullAccess(r *http.Request) bool {
	return rt.options.isUnauthenticated() || httpserve.HasBearerToken(r, rt.options.Token)
}

func isAnonymous(r *http.Request) bool { return r.Header.Get("Authorization") == "" }

func isLoopbackHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}
