package images

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

func TestABuildUsesTheEditedRecipe(t *testing.T) {
	recordingPacker(t, "cat seal.sh")
	build := packerBuild(t, inventory.Ubuntu2404)
	digest := func() string {
		t.Helper()
		sum, err := PackerDigest(build.Image)
		must(t, err)
		return sum
	}
	shipped, dir := digest(), filepath.Join(t.TempDir(), "my recipes", "ubuntu")
	must(t, WriteRecipe(inventory.Ubuntu2404, dir))
	build.Image.Recipe = dir

	script := string(shippedRecipe(inventory.Ubuntu2404)["seal.sh"])
	mustWrite(t, filepath.Join(dir, "seal.sh"), "\ufeff"+strings.ReplaceAll(script, "\n", "\r\n"))
	mustWrite(t, filepath.Join(dir, "seal.sh~"), "")
	mustWrite(t, filepath.Join(dir, ".git", "HEAD"), "")
	if digest() != shipped {
		t.Error("a recipe that was only saved on Windows and put under git makes another template")
	}

	mustWrite(t, filepath.Join(dir, "seal.sh"), "my edit\r\n")
	mustWrite(t, filepath.Join(dir, "mine.pkr.hcl"), "variable  \"colour\"{}")
	if digest() == shipped {
		t.Error("an edit did not change the digest")
	}
	build.Image.PackerVars = map[string]string{"colour": "red"}
	must(t, BuildWithPacker(t.Context(), build))
	if !strings.HasPrefix(build.log(), "my edit\n") {
		t.Errorf("Packer got:\n%s", build.log())
	}
	wantError(t, WriteRecipe(inventory.Ubuntu2404, dir), "is not empty")
}

func TestABadRecipeFolderIsNamed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "recipe")
	refused := func(want string) {
		t.Helper()
		_, err := PackerDigest(inventory.Image{OS: inventory.Ubuntu2404, Recipe: dir})
		wantError(t, err, want)
		wantError(t, err, dir)
	}
	refused("no such file")
	mustWrite(t, filepath.Join(dir, "a.pkr.hcl"), "")
	refused(`declares the variable "token"`)
	mustWrite(t, filepath.Join(dir, "b.sh"), "\ncaf\xe9")
	refused("b.sh: line 2: the text is not UTF-8")
	must(t, os.Truncate(filepath.Join(dir, "b.sh"), maxRecipe+1))
	refused("with b.sh it is larger than the limit of 256 MiB")
	wantError(t, WriteRecipe(inventory.Debian12, t.TempDir()), "debian-12 has no recipe")
}

// Proxmox refuses tags to a token that is confined to a pool, and qemu_additional_args to all but root.
func TestNoRecipeSetsWhatATokenCannot(t *testing.T) {
	for _, system := range []inventory.OS{inventory.Ubuntu2404, inventory.Windows2022} {
		for name, content := range shippedRecipe(system) {
			if found := regexp.MustCompile(`(?m)^\s*(tags|qemu_additional_args)\s*=`).Find(content); found != nil {
				t.Errorf("%s has %s", name, found)
			}
		}
	}
}
