package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/app/ludus"
	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

// importedName finds a range's name in that of its file.
var importedName = regexp.MustCompile(`[a-z]([a-z0-9-]{0,22}[a-z0-9])?`)

// initFrom writes the range file from a Ludus range config.
func (a *cli) initFrom(cmd *cobra.Command, config string) error {
	dir, stem := filepath.Dir(a.file), strings.TrimSuffix(filepath.Base(a.file), filepath.Ext(a.file))
	requirements := filepath.Join(dir, stem+".requirements.yml")
	name := importedName.FindString(strings.ToLower(stem))
	if name == "range" {
		name = ""
	}
	imported, err := ludus.Read(config, ludus.Options{
		Name: cmp.Or(name, "ludus"), Requirements: filepath.Base(requirements),
		HasRole: func(role string) bool {
			_, err := os.Stat(filepath.Join(dir, "roles", role))
			return err == nil
		},
	})
	if err != nil {
		return badUsage(err)
	}
	if imported.Requirements != nil {
		if _, err := os.Lstat(requirements); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s exists already; remove it, or name another range file with -f", requirements)
		}
		if err := atomicfile.Write(requirements, imported.Requirements, 0o644); err != nil {
			return err
		}
	}
	if err := writeRange(a.file, imported.Range); err != nil {
		return err
	}
	var text strings.Builder
	for _, note := range imported.Notes {
		fmt.Fprintf(&text, "\n  %s", note)
	}
	if text.Len() > 0 {
		text.WriteString("\nThe range file's first lines repeat this.")
	}
	if err := a.answer(cmd, object{"file": a.file, "notes": orEmpty(imported.Notes)}, "Wrote %s from %s.%s", a.file, config, &text); err != nil {
		return err
	}
	if _, err := inventory.Load(a.file); err != nil {
		return badUsage(fmt.Errorf("the range file needs mending: %w", err))
	}
	return nil
}
