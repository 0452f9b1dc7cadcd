package console

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/text/unicode/norm"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Role says what a person may do. Each includes the one before it.
type Role string

// The roles.
const (
	Observer Role = "observer" // reads, unrecorded
	Analyst  Role = "analyst"  // also acts, approves and reports
	Operator Role = "operator" // also runs epochs, sees the intruder and issues links
)

var roles = []Role{Observer, Analyst, Operator}

// includes reports whether r may do what least may.
func (r Role) includes(least Role) bool {
	needed := slices.Index(roles, least)
	return r == Intruder && least == Intruder || needed >= 0 && slices.Index(roles, r) >= needed
}

// Link is one person's access to the console. Its secret is never stored.
type Link struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Expires time.Time `json:"expires"`
	Digest  string    `json:"digest,omitempty"` // of the secret

	revoked chan struct{}
}

// while returns a context that also ends when the link expires or is revoked.
func (l *Link) while(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithDeadline(ctx, l.Expires)
	go func() {
		select {
		case <-l.revoked:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// The limits of links.
const (
	maxLinks    = 500
	maxLinkLife = 30 * 24 * time.Hour
)

const linksVersion = 1

type linksFile struct {
	Version int     `json:"version"`
	Links   []*Link `json:"links"`
}

// Links holds a range's links in a file, so that they outlast the server. Concurrent calls are safe.
type Links struct {
	path string
	lock *flock.Flock

	mu    sync.Mutex
	links []*Link
}

// OpenLinks reads the links at path, which need not exist yet, and keeps other
// processes from them until Close.
func OpenLinks(path string) (*Links, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrInUse
	}
	links, err := readLinks(path)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Links{path: path, lock: lock, links: links}, nil
}

// ErrInUse means that another process has the links open.
var ErrInUse = errors.New("another labctl is serving this range's console")

// Close lets another process open the links.
func (l *Links) Close() error { return l.lock.Close() }

func readLinks(path string) ([]*Link, error) {
	var file linksFile
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	switch {
	case file.Version > linksVersion:
		return nil, fmt.Errorf("%s has version %d, and this labctl reads up to %d; upgrade labctl", path, file.Version, linksVersion)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("reading the console's links: %w; delete %s to revoke them all and start afresh", err, path)
	}
	links := slices.DeleteFunc(file.Links, func(link *Link) bool { return link == nil })
	for _, link := range links {
		link.revoked = make(chan struct{})
	}
	return links, nil
}

// personName has no colon, which keeps people apart from playbooks in the ledger.
var personName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN .'_@-]{0,39}$`)

// ValidName reports whether a link can be issued in this name.
func ValidName(name string) bool { return personName.MatchString(name) && name != ledger.Controller }

// Issue makes a link and returns it with its secret. All links in one name are one person's.
func (l *Links) Issue(name string, role Role, life time.Duration) (*Link, string, error) {
	return l.issue(name, role, life, false)
}

// Invite is Issue for a newcomer. It refuses a name that has a link, since claims and the ledger know people by name alone.
func (l *Links) Invite(name string, role Role, life time.Duration) (*Link, string, error) {
	return l.issue(name, role, life, true)
}

func (l *Links) issue(name string, role Role, life time.Duration, newcomer bool) (*Link, string, error) {
	name = norm.NFC.String(strings.Join(strings.FieldsFunc(strings.TrimSpace(name), func(r rune) bool { return r == ' ' }), " "))
	switch {
	case !ValidName(name):
		return nil, "", fail(http.StatusBadRequest, "name: got %.60q, want up to 40 letters, digits, spaces and hyphens, other than %q", name, ledger.Controller)
	case !slices.Contains(roles, role) && role != Intruder:
		return nil, "", fail(http.StatusBadRequest, "role: got %.60q, want observer, analyst, operator or intruder", role)
	case life <= 0 || life > maxLinkLife:
		return nil, "", fail(http.StatusBadRequest, "a link lasts from a moment to 30 days, not %s", life)
	}
	secret := rand.Text()
	link := &Link{strings.ToLower(rand.Text()[:10]), name, role, time.Now().Add(life).UTC(), ledger.Digest([]byte(secret)), make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	links := l.validLocked()
	if i := slices.IndexFunc(links, func(other *Link) bool { return strings.EqualFold(other.Name, name) }); newcomer && i >= 0 {
		return nil, "", fail(http.StatusConflict, "%s has a link already; revoke it first, or give this person another name", links[i].Name)
	}
	if len(links) >= maxLinks {
		return nil, "", fail(http.StatusConflict, "there are %d links already; revoke some", maxLinks)
	}
	return link, secret, l.saveLocked(append(links, link))
}

// Revoke ends a link at once, with every page and terminal that it has open.
func (l *Links) Revoke(id string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	links := l.validLocked()
	i := slices.IndexFunc(links, func(link *Link) bool { return link.ID == id })
	if i < 0 {
		return fail(http.StatusNotFound, "there is no link %.60q", id)
	}
	close(links[i].revoked)
	// It is gone for this server even if the disk is full.
	l.links = slices.Delete(links, i, i+1)
	return l.saveLocked(l.links)
}

func (l *Links) saveLocked(links []*Link) error {
	data, err := json.MarshalIndent(linksFile{linksVersion, links}, "", "  ")
	if err == nil {
		err = atomicfile.Write(l.path, append(data, '\n'), 0o600)
	}
	if err == nil {
		l.links = links
	}
	return err
}

func (l *Links) validLocked() []*Link {
	return slices.DeleteFunc(slices.Clone(l.links), func(link *Link) bool { return !time.Now().Before(link.Expires) })
}

// find returns the valid link that has a secret, or nil.
func (l *Links) find(secret string) *Link {
	digest := ledger.Digest([]byte(secret))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, link := range l.validLocked() {
		if link.Digest == digest {
			return link
		}
	}
	return nil
}

// list returns the valid links, without their digests.
func (l *Links) list() []Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := []Link{}
	for _, link := range l.validLocked() {
		list = append(list, link.public())
	}
	return list
}

func (l *Link) public() Link { return Link{ID: l.ID, Name: l.Name, Role: l.Role, Expires: l.Expires} }
