package pve

import (
	"cmp"
	"slices"
	"strings"
)

// TagPolicy is the datacenter's rule on the tags that a token without Sys.Modify may add or remove.
type TagPolicy struct {
	// Allow is user-tag-access's user-allow: "none", "list", "existing" or, by default, "free".
	Allow string
	List  []string // its user-allow-list
	// Registered tags need Sys.Modify whatever Allow says.
	Registered []string
}

func normalizeTags(tags string) string {
	list := splitList(strings.ToLower(tags))
	slices.Sort(list)
	return strings.Join(slices.Compact(list), ";")
}

// allowedTags returns the known tags that the token may use. Under "free" it may make up others.
func (c *call) allowedTags() []string {
	policy, privileged, tags := c.config.Tags, c.may("/", "Sys.Modify"), []string{}
	if policy.Allow != "none" || privileged {
		tags = append(tags, policy.List...)
	}
	if policy.Allow != "none" && policy.Allow != "list" || privileged {
		for _, vm := range c.state.VMs {
			if privileged || c.may(vmPath(vm.ID), "VM.Audit") {
				tags = append(tags, splitList(vm.Config["tags"])...)
			}
		}
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return slices.Contains(policy.Registered, tag) })
	if privileged {
		tags = append(tags, policy.Registered...)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// needTags checks each tag that a change adds or removes. The pool that a new
// VM is about to join does not count.
func (c *call) needTags(old, value string) error {
	if err := c.need("/vms/"+c.get("vmid"), "VM.Config.Options"); err != nil || c.may("/", "Sys.Modify") {
		return err
	}
	policy, before, after := c.config.Tags, splitList(old), splitList(value)
	for _, tag := range slices.Concat(before, after) {
		if slices.Contains(before, tag) && slices.Contains(after, tag) {
			continue
		}
		if slices.Contains(policy.Registered, tag) || cmp.Or(policy.Allow, "free") != "free" && !slices.Contains(c.allowedTags(), tag) {
			return forbidden("/", "Sys.Modify for modifying tag '"+tag+"'")
		}
	}
	return nil
}

func (c *call) clusterOptions() (any, error) {
	policy, options := c.config.Tags, object{"allowed-tags": c.allowedTags()}
	if policy.Allow != "" || policy.List != nil {
		access := object{"user-allow": cmp.Or(policy.Allow, "free")}
		if options["user-tag-access"] = access; policy.List != nil {
			access["user-allow-list"] = policy.List
		}
	}
	if policy.Registered != nil {
		options["registered-tags"] = policy.Registered
	}
	return options, nil
}
