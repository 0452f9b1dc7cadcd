package images

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

//go:embed packer
var packerRecipes embed.FS

// maxRecipe bounds the files in a user's recipe folder, which are held in memory.
const maxRecipe = 256 << 20

// recipe holds the files that Packer builds from, by their paths in its folder.
type recipe map[string][]byte

func shippedRecipe(system inventory.OS) recipe {
	folder := "packer/ubuntu/"
	if system.Windows() {
		folder = "packer/windows/"
	}
	files := recipe{}
	// Embedded files are always readable.
	files["common.pkr.hcl"], _ = packerRecipes.ReadFile("packer/common.pkr.hcl")
	_ = fs.WalkDir(packerRecipes, "packer", func(path string, entry fs.DirEntry, _ error) error {
		if name, inside := strings.CutPrefix(path, folder); inside && !entry.IsDir() {
			files[name], _ = packerRecipes.ReadFile(path)
		}
		return nil
	})
	return files
}

// WriteRecipe writes the Packer recipe of a system to a new or empty folder,
// which an [inventory.Image] can then name as its Recipe.
func WriteRecipe(system inventory.OS, dir string) error {
	if system != inventory.Ubuntu2404 && !system.Windows() {
		return fmt.Errorf("%s has no recipe, as Packer does not build it", system)
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new folder", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return shippedRecipe(system).write(dir)
}

func (r recipe) write(dir string) error {
	for name, content := range r {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// readRecipe returns the files of the image's recipe folder, or else labctl's own.
func readRecipe(image inventory.Image) (recipe, error) {
	if image.Recipe == "" {
		return shippedRecipe(image.OS), nil
	}
	files, err := readRecipeFolder(os.DirFS(image.Recipe))
	if err != nil {
		return nil, fmt.Errorf("reading the recipe %s: %w", image.Recipe, err)
	}
	for _, name := range ownVariables {
		if !files.declares(name) {
			return nil, fmt.Errorf("no .pkr.hcl file in %s declares the variable %q, which labctl sets; labctl image recipe writes a whole recipe", image.Recipe, name)
		}
	}
	return files, nil
}

// readRecipeFolder leaves out hidden files and editors' backups.
func readRecipeFolder(folder fs.FS) (recipe, error) {
	files, size := recipe{}, int64(0)
	return files, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skipped := strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(name, "~")
		if skipped && entry.IsDir() {
			return fs.SkipDir
		}
		if skipped || entry.IsDir() {
			return nil
		}
		info, err := fs.Stat(folder, name)
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a plain file", name)
		}
		if size += info.Size(); size > maxRecipe {
			return fmt.Errorf("with %s it is larger than the limit of %d MiB", name, maxRecipe>>20)
		}
		// Packer and Linux need UTF-8 with LF. Windows reads its own files as they were saved.
		if files[name], err = fs.ReadFile(folder, name); err == nil && slices.Contains([]string{".hcl", ".pkrtpl", ".sh"}, path.Ext(name)) {
			if files[name], err = yamlfile.Text(files[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return err
	})
}

// declares reports whether the recipe has a variable. Packer itself only warns of one that it does not know.
func (r recipe) declares(variable string) bool {
	block := regexp.MustCompile(`(?m)^\s*variable\s+"?` + regexp.QuoteMeta(variable) + `"?\s*\{`)
	for name, content := range r {
		if strings.HasSuffix(name, ".pkr.hcl") && block.Match(content) {
			return true
		}
	}
	return false
}
