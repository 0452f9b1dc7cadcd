package pve

import (
	"maps"
	"slices"
)

// ConfigKeys returns the config keys that a release takes, as its schema spells them.
func ConfigKeys(version string) []string {
	release, _ := parseRelease(version, 0)
	return slices.DeleteFunc(slices.Collect(maps.Keys(configKeys)), func(name string) bool {
		return configKeys[name].format(param{release: release}) == notDefined
	})
}

// Operations returns each route's method, path and parameters in a release.
func Operations(version string) map[[2]string][]string {
	operations := map[[2]string][]string{}
	for _, r := range routes {
		names := slices.Collect(maps.Keys(r.params))
		if r.takesConfig {
			names = append(names, ConfigKeys(version)...)
		}
		operations[[2]string{r.method, r.path}] = names
	}
	return operations
}

// Complaint returns what a release has against a config key's value.
func Complaint(version, name, value string) string {
	release, _ := parseRelease(version, 0)
	return configKeys[name].format(param{name, value, release})
}
