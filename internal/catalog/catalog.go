// Package catalog lists the roles of hosts, the steps of scenarios and the
// response actions of defenders, each as one entry. File formats, schemas,
// validation, the gateway's tools and the console's labels follow from the
// entries, so other code asks an entry and does not compare names.
package catalog

import (
	"slices"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

// Enums returns the lists that the enum tags of labctl's file formats name.
func Enums() yamlfile.Enums {
	return yamlfile.Enums{
		"role": RoleNames(), "action": ActionNames(), "containment": ContainmentNames(),
		"objective": Objectives, "stage": append(slices.Clone(Objectives), Discovery),
	}
}
