package pve

import (
	"maps"
	"slices"
)

// Operations returns each route's method, path and parameters in a release, for the test that compares them with the schemas.
func Operations(version string) map[[2]string][]string {
	release, _ := parseRelease(version, 0)
	operations := map[[2]string][]string{}
	for _, r := range routes {
		names := slices.Collect(maps.Keys(r.params))
		for name, key := range configKeys {
			if r.takesConfig && key.format(param{release: release}) != notDefined {
				names = append(names, name)
			}
		}
		operations[[2]string{r.method, r.path}] = names
	}
	return operations
}
