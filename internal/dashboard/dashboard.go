// Package dashboard holds the page that `query serve` shows at /. It is plain
// ES modules with no build step, and reads only through the HTTP API.
package dashboard

import (
	"embed"
	"net/http"
	"path"
)

//go:embed static
var files embed.FS

// Handler serves the page and its files.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Join("static", r.URL.Path)
		if r.URL.Path == "/" {
			name = "static/index.html"
		}
		if path.Ext(name) == "" { // a directory, which ServeFileFS would list
			http.NotFound(w, r)
			return
		}
		http.ServeFileFS(w, r, files, name)
	})
}
