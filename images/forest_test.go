package images

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// onOwnImage returns a range whose first controller is a clone of the image in the cache folder.
func onOwnImage(t *testing.T, cache string) *fakeRange {
	r := newFakeRange(t, plantRange, nil)
	r.cacheDir, r.spec.Host("ad1").Template = cache, "labctl-debian-12-"+DebianDisk(cache).Digest[:12]
	return r
}

// sentForest returns the archive that the first controller was sent, and whether it had to fill its directory.
func (r *fakeRange) sentForest() (archive string, filled bool) {
	for _, c := range r.calls {
		if slices.Contains(c.args, forestArchive) {
			archive = c.input
		}
		filled = filled || slices.Contains(c.args, linuxFile("directory.py"))
	}
	return archive, filled
}

// readSecrets prints a forest's SID, and the keys of krbtgt and of its controller, by Samba's own code.
const readSecrets = `
from samba.auth import system_session
from samba.param import LoadParm
from samba.samdb import SamDB
db = SamDB("/var/lib/samba/private/sam.ldb", session_info=system_session(), lp=LoadParm())
print(db.get_domain_sid())
for name in ("krbtgt", "AD1$", "ann"):
    print(db.search(db.domain_dn(), expression=f"(sAMAccountName={name})", attrs=["unicodePwd"])[0]["unicodePwd"][0].hex())
`

func TestForestsFromOneCacheShareNoSecret(t *testing.T) {
	testenv.Tool(t, "mmdebstrap")
	cache := testenv.Cache(t)
	disk, err := BuildDebian(t.Context(), cache)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", t.TempDir())
	var secrets []string
	for range 2 {
		r, root := onOwnImage(t, cache), t.TempDir()
		if err := r.Configure(t.Context(), r.all, []string{"ad1"}); err != nil {
			t.Fatal(err)
		}
		archive, filled := r.sentForest()
		if left, _ := filepath.Glob(filepath.Join(scratchDir(), "labctl-forest-*")); archive == "" || filled || len(left) > 0 {
			t.Fatalf("sent %d bytes, the guest filled the directory: %v, left behind: %v", len(archive), filled, left)
		}
		var output []byte
		for _, cmd := range []remote.Command{
			{Args: []string{"tar", "-xf", disk.sambaPath(), "--no-same-owner", "-C", root}},
			{Args: []string{"tar", "-xz", "--no-same-owner", "-C", filepath.Join(root, "var/lib/samba")}, Stdin: []byte(archive)},
			{Args: append(chrootCommand(root), "python3", "-c", readSecrets)},
		} {
			if output, err = runHere(t.Context(), cmd); err != nil {
				t.Fatal(err)
			}
		}
		secrets = append(secrets, strings.Fields(string(output))...)
	}
	if slices.Sort(secrets); len(slices.Compact(secrets)) != 8 {
		t.Errorf("want 4 secrets of each forest's, all different, got %q", secrets)
	}
}

func TestTheGuestMakesTheForestIfThisMachineCannot(t *testing.T) {
	cache := t.TempDir()
	mustWrite(t, DebianDisk(cache).sambaPath(), "not an archive")
	r := onOwnImage(t, cache)
	var said bytes.Buffer
	if err := r.Configure(progress.To(t.Context(), &said), r.all, []string{"ad1"}); err != nil {
		t.Fatal(err)
	}
	if archive, filled := r.sentForest(); archive != "" || !filled || !strings.Contains(said.String(), "ad1: leaving the domain to the guest") {
		t.Errorf("sent %d bytes, filled: %v, and said:\n%s", len(archive), filled, &said)
	}
}
