package images

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

const (
	domainAdministrator = "administrator"
	seedVersion         = 1
)

// seedFile holds the secret that a range's passwords are derived from.
type seedFile struct {
	Version int    `json:"version"`
	Seed    string `json:"seed"`
}

// Password returns the password that a domain user, or the domain's
// administrator, has in the baseline. ResetUser does not change what it returns.
// An account of one of the other domains is named as user@domain.
func (g *Guests) Password(user string) (string, error) {
	user = strings.ToLower(user)
	for _, first := range g.firstDCs() {
		if name, found := strings.CutSuffix(user, "@"+cmp.Or(first.Domain, g.spec.Domain.Name)); found {
			domain, _ := g.in(first)
			return domain.Password(name)
		}
	}
	if user != domainAdministrator {
		if err := g.checkUser(user); err != nil {
			return "", err
		}
	}
	return g.secret(user)
}

// secret returns a password that stays the same for a purpose as long as the range's state lasts.
func (g *Guests) secret(purpose string) (string, error) {
	seed, err := loadSeed(filepath.Join(g.stateDir, "passwords.json"))
	if err != nil {
		return "", fmt.Errorf("reading the range's passwords: %w", err)
	}
	return derivePassword(seed, g.forest+purpose), nil
}

func (g *Guests) checkUser(user string) error {
	if g.spec.Domain == nil || !slices.ContainsFunc(g.spec.Domain.Users, func(u inventory.User) bool { return u.Name == user }) {
		return fmt.Errorf("the range has no domain user %q", user)
	}
	return nil
}

// passwords returns the administrator's and every user's, by name.
func (g *Guests) passwords() (map[string]string, error) {
	names := []string{domainAdministrator}
	for _, user := range g.spec.Domain.Users {
		names = append(names, user.Name)
	}
	passwords := map[string]string{}
	for _, name := range names {
		password, err := g.secret(name)
		if err != nil {
			return nil, err
		}
		passwords[name] = password
	}
	return passwords, nil
}

// derivePassword starts with one character of each class that a domain's policy counts.
func derivePassword(seed, purpose string) string {
	mac := hmac.New(sha256.New, []byte(seed))
	mac.Write([]byte(purpose))
	return fmt.Sprintf("Z-9x%x", mac.Sum(nil)[:12])
}

// loadSeed makes the file if it is missing. The lock keeps two callers from making one each.
func loadSeed(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if data, err = json.Marshal(seedFile{Version: seedVersion, Seed: rand.Text()}); err == nil {
			err = atomicfile.Write(path, data, 0o600)
		}
	}
	if err != nil {
		return "", err
	}
	var file seedFile
	err = json.Unmarshal(data, &file)
	if file.Version > seedVersion {
		return "", fmt.Errorf("%s has version %d, and needs a newer labctl", path, file.Version)
	}
	if err != nil || file.Seed == "" {
		return "", fmt.Errorf("%s is damaged; restore it, or remove it and run labctl down and up", path)
	}
	return file.Seed, nil
}
