package pve

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Interfaces lists a node's network interfaces, without SDN networks.
func (c *Client) Interfaces(ctx context.Context, node string) ([]Config, error) {
	var all []Config
	err := c.get(ctx, nodePath(node, "/network"), nil, &all)
	return all, err
}

// Bridges lists a node's bridges and SDN networks.
func (c *Client) Bridges(ctx context.Context, node string) ([]Config, error) {
	var bridges []Config
	err := c.get(ctx, nodePath(node, "/network"), Params{"type": "any_bridge"}, &bridges)
	return bridges, err
}

// LocalZone stands for the SDN zone in the ACL path of a plain bridge.
const LocalZone = "localnetwork"

// Zone returns the zone of an SDN network. Proxmox tells that only to a token with
// SDN.Audit, so otherwise the paths of the token's grants have to. The zone is ""
// if none of them names the network.
func (c *Client) Zone(ctx context.Context, vnet string) (string, error) {
	var vnets []Config
	if err := c.get(ctx, "/cluster/sdn/vnets", nil, &vnets); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(vnets, func(v Config) bool { return v["vnet"] == vnet }); i >= 0 {
		return vnets[i]["zone"], nil
	}
	var grants map[string]Config
	if err := c.get(ctx, "/access/permissions", nil, &grants); err != nil {
		return "", err
	}
	for _, path := range slices.Sorted(maps.Keys(grants)) {
		rest, inZone := strings.CutPrefix(path, "/sdn/zones/")
		zone, rest, _ := strings.Cut(rest, "/")
		if name, _, _ := strings.Cut(rest, "/"); inZone && zone != LocalZone && name == vnet && grants[path]["SDN.Use"] != "" {
			return zone, nil
		}
	}
	return "", nil
}
