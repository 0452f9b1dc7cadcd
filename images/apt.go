package images

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// aptOutput returns what one of apt's programs prints. It is empty where apt is
// not set up, and mmdebstrap then goes by its own defaults.
func aptOutput(ctx context.Context, name string, args ...string) string {
	output, _ := exec.CommandContext(ctx, name, args...).Output()
	return string(output)
}

func ownAptSources(ctx context.Context) []string {
	return aptSources(aptOutput(ctx, "apt-get", "indextargets", "--format", "$(ORIGIN) $(CODENAME) $(COMPONENT) $(REPO_URI)"))
}

// aptSources picks this machine's Debian 12 sources from lines of origin,
// codename, component and address.
func aptSources(targets string) []string {
	var sources []string
	hasBase := false
	for line := range strings.Lines(targets) {
		f := strings.Fields(line)
		if len(f) != 4 || f[0] != "Debian" || f[2] != "main" || !strings.HasPrefix(f[3], "http") {
			continue
		}
		if !slices.Contains([]string{debianSuite, debianSuite + "-updates", debianSuite + "-security"}, f[1]) {
			continue
		}
		hasBase = hasBase || f[1] == debianSuite
		if source := fmt.Sprintf("deb %s %s main", f[3], f[1]); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if !hasBase {
		return nil
	}
	return sources
}

// aptProxies picks the proxy settings from apt's configuration.
func aptProxies(config string) string {
	var proxies strings.Builder
	for line := range strings.Lines(config) {
		if key := strings.ToLower(line); strings.HasPrefix(key, "acquire::http::proxy") || strings.HasPrefix(key, "acquire::https::proxy") {
			proxies.WriteString(line)
		}
	}
	return proxies.String()
}
