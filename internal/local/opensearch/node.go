package opensearch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// node is a folder laid out as OpenSearch's home, and the program that runs in it.
// A home of its own keeps an install's plugins and settings out of the way.
type node struct {
	dir     string
	program distribution
}

// modules are the ones that labctl needs. Each of the others would slow the start.
var modules = []string{"analysis-common", "lang-painless", "mapper-extras", "reindex", "transport-netty4"}

const settings = `cluster.name: labctl
node.name: local
node.portsfile: true
discovery.type: single-node
network.host: 127.0.0.1
transport.port: 0
cluster.default_number_of_replicas: 0
# The watermarks are shares of the disk: they would block writes with many gigabytes free.
cluster.routing.allocation.disk.threshold_enabled: false
# A rule with a long list of values is one clause a value.
indices.query.bool.max_clause_count: 16384
`

const logSettings = `status = error
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1}] %m%n
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
`

// prepare lays out the node's home, where the account that will run it can reach it.
func prepare(config Config, program distribution) (node, error) {
	if err := unstage(config.Dir); err != nil { // A crash leaves the stage behind.
		return node{}, err
	}
	n := node{filepath.Join(config.Dir, nodeName), program}
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return node{}, err
	}
	if os.Geteuid() != 0 {
		return n, n.layOut()
	}
	n, err := stage(config.Dir, n)
	if err != nil {
		return node{}, err
	}
	if err := n.layOut(); err != nil {
		return node{}, err
	}
	return n, filepath.WalkDir(n.dir, func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, nobody, nobody))
	})
}

// layOut makes everything but the data afresh. It works through an [os.Root]
// because the folder belongs to another account when root runs it.
func (n node) layOut() error {
	root, err := os.OpenRoot(n.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var errs []error
	for _, name := range []string{"bin", "config", "logs", "modules", "plugins", "tmp"} {
		errs = append(errs, root.RemoveAll(name), root.Mkdir(name, 0o700))
	}
	errs = append(errs, root.RemoveAll("lib"), root.Symlink(filepath.Join(n.program.home(), "lib"), "lib"))
	for _, name := range modules {
		errs = append(errs, root.Symlink(filepath.Join(n.program.home(), "modules", name), filepath.Join("modules", name)))
	}
	return errors.Join(append(errs,
		root.WriteFile("config/opensearch.yml", []byte(settings), 0o600),
		root.WriteFile("config/log4j2.properties", []byte(logSettings), 0o600))...)
}

func (n node) portsFile() string { return filepath.Join(n.dir, "logs", "http.ports") }

// command runs Java directly: OpenSearch's script would start it three times more.
func (n node) command(config Config) *exec.Cmd {
	heap := cmp.Or(config.HeapMiB, 512)
	args := []string{
		fmt.Sprintf("-Xms%dm", heap), fmt.Sprintf("-Xmx%dm", heap), "-Xss1m",
		// The node shares a few cores with VMs, so it gets the cheapest compiler and collector.
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError",
		"-Djava.awt.headless=true", "-Dfile.encoding=UTF-8", "-Djna.nosys=true",
		"-Dio.netty.noUnsafe=true", "-Dio.netty.noKeySetOptimization=true",
		"-Dlog4j.shutdownHookEnabled=false", "-Dlog4j2.disable.jmx=true",
		"-Djava.io.tmpdir=" + filepath.Join(n.dir, "tmp"),
		"-Dopensearch.path.home=" + n.dir,
		"-Dopensearch.path.conf=" + filepath.Join(n.dir, "config"),
		"-Dopensearch.distribution.type=tar",
		"-javaagent:" + filepath.Join(n.program.home(), agentJar),
		"-cp", filepath.Join(n.program.home(), "lib", "*"),
		"org.opensearch.bootstrap.OpenSearch",
		fmt.Sprintf("-Ehttp.port=%d", config.Port),
	}
	cmd := exec.Command(n.program.java(), args...)
	cmd.Dir = n.dir
	cmd.Env = []string{"LANG=C.UTF-8", "HOME=" + n.dir, "MALLOC_ARENA_MAX=2"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}
