package console

import (
	"io/fs"
	"net/http"
	"path"
	"path/filepath"

	"labctl.invalid/labctl.git/internal/base/npm"
)

// libraries are the packages that pages load, by their names under /libraries.
// scripts/setup.sh, scripts/lint-web.sh and docs/desktop.md have the same versions.
var libraries = map[string]npm.Package{
	"xterm": {
		Name: "@xterm/xterm", Version: "6.0.0",
		Integrity: "sha512-TQwDdQGtwwDt+2cgKDLn0IRaSxYu1tSUjgKarSDkUM0ZNiSRXFpjxEsvc/Zgc5kq5omJ+V0a8/kIM2WD3sMOYg==",
	},
	"fit": {
		Name: "@xterm/addon-fit", Version: "0.11.0",
		Integrity: "sha512-jYcgT6xtVYhnhgxh3QgYDnnNMYTcf8ElbxxFzX0IZo+vabQqSPAjC3c1wJrKB5E19VwQei89QCiZZP86DCPF7g==",
	},
	"novnc": {
		Name: "@novnc/novnc", Version: "1.7.0",
		Integrity: "sha512-ucEJOx4T2avIRCleodk7YobZj5O2Ga2AeLfQ69A/yjG9HHba2+PDgwSkN3FttrmG+70ZGx21sElNFouK13RzyA==",
	},
}

// libraryTypes are the kinds of file that are served.
var libraryTypes = map[string]string{".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css"}

// library returns the archive that a request names.
func (c *Console) library(link *Link, r *http.Request) ([]byte, error) {
	library, known := libraries[r.PathValue("name")]
	switch {
	case !link.Role.includes(c.config.Terminal):
		return nil, fail(http.StatusForbidden, "an %s may not open a terminal or a desktop", link.Role)
	case !known:
		return nil, fail(http.StatusNotFound, "there is no library %.80q", r.PathValue("name"))
	}
	return library.Fetch(r.Context(), filepath.Join(c.config.Cache, "npm"))
}

// fetchLibrary is for a page to call first: an import that fails does not say why, and cannot be tried again.
func (c *Console) fetchLibrary(link *Link, r *http.Request) (any, error) {
	_, err := c.library(link, r)
	return done, err
}

func (c *Console) serveLibrary(w http.ResponseWriter, r *http.Request, link *Link) {
	archive, err := c.library(link, r)
	if err != nil {
		sendError(w, err)
		return
	}
	kind := libraryTypes[path.Ext(r.PathValue("file"))]
	file, err := npm.ReadFile(archive, r.PathValue("file"))
	if err != nil || kind == "" {
		sendError(w, failure{http.StatusNotFound, fs.ErrNotExist})
		return
	}
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	w.Write(file)
}
