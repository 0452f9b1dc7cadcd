package scorer

import (
	"embed"
	"html/template"
	"io"
)

//go:embed page
var pageFiles embed.FS

// writePage fills the template page/name, which may use the templates in parts.
func writePage(w io.Writer, name string, content any, funcs template.FuncMap, parts ...string) error {
	style, err := pageFiles.ReadFile("page/report.css")
	if err != nil {
		return err
	}
	funcs["style"] = func() template.CSS { return template.CSS(style) }
	templates, err := template.New(name).Funcs(formatters).Funcs(funcs).ParseFS(pageFiles, append(parts, "page/"+name)...)
	if err != nil {
		return err
	}
	return templates.Execute(w, content)
}
