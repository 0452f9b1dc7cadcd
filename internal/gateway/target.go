package gateway

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// targetParams returns the arguments that name a target. The first names it whole.
func targetParams(kind *catalog.Target) []param {
	if kind.Part == nil {
		return []param{{kind.Param, "string", true, kind.Doc}}
	}
	return []param{
		{kind.Param, "string", false, kind.Doc},
		{catalog.Host.Param, "string", false, catalog.Host.Doc},
		{kind.Part.Param, kind.Part.Type, false, kind.Part.Doc},
	}
}

// resolveTarget returns the name under which a call's target is recorded, and puts it in params.
func resolveTarget(r *inventory.Range, kind *catalog.Target, params arguments) (target string, err error) {
	switch name := strings.ToLower(strings.TrimSpace(params.text(kind.Param))); {
	case kind.Part != nil:
		target, err = resolveOnHost(r, kind, params)
	case kind == catalog.Address:
		target, err = resolveAddress(r, name)
	default:
		target, err = resolve(r, kind, name)
	}
	if err == nil {
		params[kind.Param] = target
	}
	return target, err
}

// resolveOnHost takes a process or a file, whole or in its two parts, and leaves both parts in params.
func resolveOnHost(r *inventory.Range, kind *catalog.Target, params arguments) (string, error) {
	hostKey, partKey := catalog.Host.Param, kind.Part.Param
	name, part := params.text(hostKey), ""
	if value := params[partKey]; value != nil {
		part = fmt.Sprint(value)
	}
	switch whole := params.text(kind.Param); {
	case whole == "" && (name == "" || part == ""):
		return "", refuse(CodeBadRequest, "%s and %s required", hostKey, partKey)
	case whole != "" && name+part != "" && whole != catalog.OnHost(name, part):
		return "", refuse(CodeBadRequest, "give either %s, or %s and %s", kind.Param, hostKey, partKey)
	case whole != "":
		name, part = catalog.SplitHost(whole)
	}
	host, err := resolve(r, catalog.Host, name)
	if err != nil {
		return "", err
	}
	spelt := kind.Spell(part, r.Host(host).OS.Windows())
	if spelt == "" {
		return "", refuse(CodeBadRequest, "%s: got %q. %s", partKey, clip(part, 80), kind.Part.Doc)
	}
	params[hostKey], params[partKey] = host, spelt
	if kind.Part.Type == "integer" {
		params[partKey] = json.Number(spelt)
	}
	return catalog.OnHost(host, spelt), nil
}

// resolveAddress takes an address on one of the range's networks. Of the router's own it takes only the sink's.
func resolveAddress(r *inventory.Range, name string) (string, error) {
	address, err := netip.ParseAddr(name)
	if err != nil {
		return "", refuse(CodeBadRequest, "address: got %q, want one IPv4 address", clip(name, 80))
	}
	address = address.Unmap()
	switch i := slices.IndexFunc(r.Networks, func(n inventory.Network) bool { return n.CIDR.Contains(address) }); {
	case i < 0:
		return "", refuse(CodeOutsideRange, "%q is in none of this range's networks", clip(name, 80))
	case i > 0 && address == r.Networks[i].Gateway():
		return "", refuse(CodeNotAllowed, "%s is the router's own address, which cannot be blocked", address)
	}
	return address.String(), nil
}

// resolve takes a host or user of the range, or any DNS name apart from the range's own domain.
func resolve(r *inventory.Range, kind *catalog.Target, name string) (string, error) {
	target, d := r.Resolve(kind, name), r.Domain
	switch {
	case target == "" && kind == catalog.Host:
		return "", refuse(CodeOutsideRange, "%q is not a host of this range", clip(name, 80))
	case target == "" && kind == catalog.User:
		return "", refuse(CodeOutsideRange, "%q is not a user of this range's domain", clip(name, 80))
	case target == "":
		return "", refuse(CodeBadRequest, "domain: got %q, want a DNS name such as files.example.test", clip(name, 80))
	case kind == catalog.Domain && d != nil && (strings.HasSuffix("."+d.Name, "."+target) || strings.HasSuffix(target, "."+d.Name)):
		return "", refuse(CodeNotAllowed, "%s overlaps the range's own domain, which cannot be blocked", target)
	}
	return target, nil
}
