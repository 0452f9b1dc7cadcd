package images

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"labctl.invalid/labctl.git/inventory"
)

// windowsMedia lists what a Windows build takes from the user's media folder.
var windowsMedia = []struct {
	onCD, pattern, source string
}{
	{"openssh.msi", "OpenSSH-Win64*.msi", "the releases of github.com/PowerShell/Win32-OpenSSH"},
	{"cloudbase-init.msi", "CloudbaseInitSetup*x64.msi", "cloudbase.it"},
	{"sysmon64.exe", "Sysmon64.exe", "Sysinternals' Sysmon.zip"},
	{"sysmon.xml", "sysmon*.xml", ""}, // optional: it replaces the recipe's
}

// findMedia returns the paths of an image's installers by their names on the CD.
// Names match in any letter case.
func findMedia(image inventory.Image) (map[string]string, error) {
	if !image.OS.Windows() {
		return nil, nil
	}
	entries, err := os.ReadDir(image.Media)
	if err != nil {
		return nil, fmt.Errorf("reading the media for %s: %w", image.OS, err)
	}
	found := map[string]string{}
	var problems []error
	for _, wanted := range windowsMedia {
		var names []string
		for _, entry := range entries {
			if match, _ := filepath.Match(strings.ToLower(wanted.pattern), strings.ToLower(entry.Name())); match {
				names = append(names, entry.Name())
			}
		}
		switch {
		case len(names) == 1:
			found[wanted.onCD] = filepath.Join(image.Media, names[0])
		case len(names) > 1:
			problems = append(problems, fmt.Errorf("%s has %s: keep one", image.Media, strings.Join(names, " and ")))
		case wanted.source != "":
			problems = append(problems, fmt.Errorf("%s has no %s: get it from %s", image.Media, wanted.pattern, wanted.source))
		}
	}
	return found, errors.Join(problems...)
}

// stageMedia copies an image's installers into the folder that becomes the CD.
func stageMedia(image inventory.Image, cd string) error {
	media, err := findMedia(image)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cd, 0o700); err != nil {
		return err
	}
	for name, source := range media {
		file, err := os.Create(filepath.Join(cd, name))
		if err != nil {
			return err
		}
		if err := errors.Join(copyFile(file, source), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
