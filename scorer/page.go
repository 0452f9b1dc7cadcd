package scorer

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
)

var (
	//go:embed page/*.html
	pageFiles embed.FS
	//go:embed page/report.css
	pageStyle string
	//go:embed page/report.js
	pageScript string
)

// assets put the style and the script into a page. Its security policy admits only the script with this digest.
var assets = template.FuncMap{
	"style":  func() template.CSS { return template.CSS(pageStyle) },
	"script": func() template.JS { return template.JS(pageScript) },
	"scriptDigest": func() string {
		digest := sha256.Sum256([]byte(pageScript))
		return "sha256-" + base64.StdEncoding.EncodeToString(digest[:])
	},
}

// parsePage reads the template page/name, which may use those in page/parts.html and in parts.
func parsePage(name string, funcs template.FuncMap, parts ...string) (*template.Template, error) {
	return template.New(name).Funcs(formatters).Funcs(assets).Funcs(funcs).ParseFS(pageFiles, append(parts, "page/parts.html", "page/"+name)...)
}

func writePage(w io.Writer, name string, content any, funcs template.FuncMap) error {
	templates, err := parsePage(name, funcs)
	if err != nil {
		return err
	}
	return templates.Execute(w, content)
}
