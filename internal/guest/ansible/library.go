package ansible

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// library is where a range's roles and collections are looked for.
type library struct {
	home               string // the range file's folder, whose ansible.cfg counts
	roles, collections []string
	pending            string               // the text of requirements that are not installed
	read               map[string]roleFiles // by folder
}

func openLibrary(ctx context.Context, spec *inventory.Range, dir string, install bool) (*library, error) {
	l := &library{home: filepath.Dir(spec.Path), read: map[string]roleFiles{}}
	text, err := l.output(ctx, "ansible-config", "dump", "--format", "json")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s has Ansible roles, so install ansible-core 2.14 or later: %w", spec.Path, err)
	}
	var settings []struct {
		Name  string
		Value json.RawMessage
	}
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	usual := map[string]*[]string{"DEFAULT_ROLES_PATH": &l.roles, "COLLECTIONS_PATHS": &l.collections}
	for _, setting := range settings {
		if paths := usual[setting.Name]; paths != nil {
			err = errors.Join(err, json.Unmarshal(setting.Value, paths))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("asking Ansible for its settings: %w", err)
	}
	if spec.Ansible != nil && spec.Ansible.Requirements != "" {
		if err := l.require(ctx, spec.Ansible.Requirements, filepath.Join(dir, "ansible"), install); err != nil {
			return nil, fmt.Errorf("installing what %s requires: %w", spec.Ansible.Requirements, err)
		}
	}
	l.roles = slices.Insert(l.roles, 0, filepath.Join(l.home, "roles"))
	return l, nil
}

// require puts a requirements file's roles and collections first. They are installed once for each text of the file.
func (l *library) require(ctx context.Context, file, dir string, install bool) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	installed := filepath.Join(dir, fmt.Sprintf("galaxy-%.6x", sha256.Sum256(text)))
	l.roles, l.collections = slices.Insert(l.roles, 0, installed+"/roles"), slices.Insert(l.collections, 0, installed+"/collections")
	if _, err := os.Stat(installed); err == nil {
		return nil
	}
	if !install {
		l.pending = string(text)
		return nil
	}
	defer progress.Step(ctx, "installing what %s requires", filepath.Base(file))()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(dir, "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	empty := &library{home: l.home, roles: []string{partial + "/roles"}, collections: []string{partial + "/collections"}}
	if _, err := empty.output(ctx, "ansible-galaxy", "install", "-r", file); err != nil {
		return err
	}
	return os.Rename(partial, installed)
}

// command returns one of Ansible's programs, set to look in the library.
func (l *library) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = l.home, append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_NOCOLOR=1", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_NOCOWS=1")
	if l.roles != nil {
		cmd.Env = append(cmd.Env, "ANSIBLE_ROLES_PATH="+strings.Join(l.roles, ":"), "ANSIBLE_COLLECTIONS_PATH="+strings.Join(l.collections, ":"))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (l *library) output(ctx context.Context, program string, args ...string) ([]byte, error) {
	text, err := l.command(ctx, program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return nil, fmt.Errorf("%s says: %s", program, strings.TrimSpace(string(exit.Stderr)))
	}
	return text, err
}

// find returns the folder of a role, or "".
func (l *library) find(role string) string {
	var places []string
	if parts := strings.Split(role, "."); len(parts) == 3 {
		for _, root := range l.collections {
			root = strings.TrimSuffix(root, "/ansible_collections")
			places = append(places, filepath.Join(root, "ansible_collections", parts[0], parts[1], "roles", parts[2]))
		}
	}
	for _, root := range l.roles {
		places = append(places, filepath.Join(root, role))
	}
	for _, place := range places {
		if info, err := os.Stat(place); err == nil && info.IsDir() {
			return place
		}
	}
	return ""
}

// promised reports whether requirements that are yet to be installed mention a role, or its collection.
func (l *library) promised(role string) bool {
	if strings.Count(role, ".") == 2 {
		role = strings.TrimSuffix(role, filepath.Ext(role))
	}
	return strings.Contains(l.pending, role)
}

func (l *library) hint(role string) string {
	var known []string
	for _, root := range l.roles {
		entries, _ := os.ReadDir(root) // most of the usual places do not exist
		for _, entry := range entries {
			known = append(known, entry.Name())
		}
	}
	if likely := yamlfile.Suggest(role, known); likely != "" {
		return fmt.Sprintf("did you mean %q?", likely)
	}
	return "put it there, or in the file that ansible.requirements names"
}

// roleFiles is what a role's folder holds.
type roleFiles struct {
	digest []byte
	uses   []string // other roles
}

// digest adds the files of a role, and of the roles that it uses, to sum.
func (l *library) digest(sum io.Writer, role string, seen map[string]bool) (err error) {
	folder := l.find(role)
	if folder == "" || seen[folder] { // Ansible reports a missing one, if it ever gets to it
		return nil
	}
	seen[folder] = true
	files, known := l.read[folder]
	if !known {
		if files, err = readRole(os.DirFS(folder)); err != nil {
			return err
		}
		l.read[folder] = files
	}
	fmt.Fprintf(sum, "%s %x\n", role, files.digest)
	for _, used := range files.uses {
		if parts := strings.Split(role, "."); len(parts) == 3 && !strings.Contains(used, ".") && l.find(used) == "" {
			used = parts[0] + "." + parts[1] + "." + used
		}
		if err := l.digest(sum, used, seen); err != nil {
			return err
		}
	}
	return nil
}

// notRun is what a role's folder holds beside the role.
var notRun = []string{".git", "__pycache__", ".galaxy_install_info"}

func readRole(folder fs.FS) (files roleFiles, _ error) {
	sum := sha256.New()
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if slices.Contains(notRun, entry.Name()) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := fs.Stat(folder, path)
		if err != nil || !info.Mode().IsRegular() {
			return nil //nolint:nilerr // A dangling link holds nothing.
		}
		fmt.Fprintf(sum, "%q %d\n", path, info.Size())
		file, err := folder.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		content := io.TeeReader(file, sum)
		var top yaml.Node
		if part, _, _ := strings.Cut(path, "/"); (part == "meta" || part == "tasks") && yaml.NewDecoder(content).Decode(&top) == nil {
			files.uses = append(files.uses, rolesUsed(&top)...)
		}
		_, err = io.Copy(io.Discard, content)
		return err
	})
	files.digest = sum.Sum(nil)
	return files, err
}

// rolesUsed lists the roles that a file depends on, includes or imports.
func rolesUsed(node *yaml.Node) (roles []string) {
	for i, inner := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 0 {
			roles = append(roles, rolesUsed(inner)...)
			continue
		}
		switch strings.TrimPrefix(node.Content[i-1].Value, "ansible.builtin.") {
		case "dependencies":
			for _, item := range inner.Content {
				roles = append(roles, roleNamed(item))
			}
		case "include_role", "import_role":
			roles = append(roles, roleNamed(inner))
		default:
			roles = append(roles, rolesUsed(inner)...)
		}
	}
	return slices.DeleteFunc(roles, func(role string) bool { return !filepath.IsLocal(role) })
}

func roleNamed(node *yaml.Node) string {
	var named struct{ Role, Name string }
	if node.Kind != yaml.MappingNode || node.Decode(&named) != nil {
		return strings.TrimPrefix(node.Value, "name=")
	}
	if named.Role != "" {
		return named.Role
	}
	return named.Name
}
