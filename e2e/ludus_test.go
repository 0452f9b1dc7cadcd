package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

var ludusFiles = fstest.MapFS{
	"config.yml": {Data: []byte(`ludus:
  - vm_name: "{{ range_id }}-web"
    template: debian-12-x64-server-template
    vlan: 10
    ip_last_octet: 1
    linux: true
    roles: [fetch, restart]
    role_vars: {page: news}
  - vm_name: "{{ range_id }}-store"
    template: debian-12-x64-server-template
    vlan: 20
    ip_last_octet: 2
    linux: true
    testing: {snapshot: false, block_internet: true}
`)},
	"roles/fetch/tasks/main.yml": {Data: []byte(`- ansible.builtin.get_url: {url: "http://mirror.test/{{ page }}-for-{{ ansible_host }}", dest: /srv/fetched}
`)},
	"roles/restart/tasks/main.yml": {Data: []byte(`- ansible.builtin.shell: cat /proc/sys/kernel/random/boot_id >>/srv/boots
- ansible.builtin.reboot:
- ansible.builtin.shell: cat /proc/sys/kernel/random/boot_id >>/srv/boots
`)},
}

func TestALudusConfigIsBuiltWithItsRolesAndReverted(t *testing.T) {
	sweep(t)
	b := demoRange(t).stopped(t)
	if err := os.CopyFS(b.dir, ludusFiles); err != nil {
		t.Fatal(err)
	}
	// The mirror is labctl's proxy, so no request can go further.
	var fetches atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		fmt.Fprintln(w, r.Host+r.URL.Path)
	}))
	defer mirror.Close()
	t.Setenv("http_proxy", mirror.URL)
	t.Setenv("HTTP_PROXY", mirror.URL)
	b.run(t, "init", "--from", "config.yml")
	t.Cleanup(func() { b.run(t, "down", "--yes") })
	b.run(t, "up")
	if again := b.run(t, "up"); !strings.Contains(again, "matches") {
		t.Errorf("a second up: %s", again)
	}

	b.run(t, "exec", "web", "--", "rm", "/srv/fetched")
	b.run(t, "exec", "store", "--", "touch", "/srv/kept")
	b.run(t, "revert")
	b.run(t, "exec", "store", "--", "test", "-e", "/srv/kept")
	r := b.shell("web", "cat /srv/fetched; sort -u /srv/boots | wc -l; curl -sS -m 20 http://mirror.test/late; ping -c 1 store")
	if r.status != 0 || !strings.HasPrefix(r.stdout, "mirror.test/news-for-10.2.10.1\n2\n") || fetches.Load() != 1 {
		t.Errorf("after %d fetches: %+v", fetches.Load(), r)
	}

	b.run(t, "exec", "router", "--", "nft", "add", "table", "ip", "labctl_setup")
	if r := b.try("verify"); r.status != 1 || !strings.Contains(r.stderr, "router: internet:") {
		t.Errorf("verify with the rules for set-up: %+v", r)
	}
}
