package pve

import (
	"fmt"
	"maps"
	"slices"
)

func (c *Cluster) checkPool(id string) error {
	if _, exists := c.state.Pools[id]; !exists {
		return fmt.Errorf("pool '%s' does not exist", id)
	}
	return nil
}

func (c *call) listPools() (any, error) {
	list := []object{}
	for _, id := range slices.Sorted(maps.Keys(c.state.Pools)) {
		if c.may("/pool/"+id, "Pool.Audit") {
			entry := object{"poolid": id}
			if comment := c.state.Pools[id]; comment != "" {
				entry["comment"] = comment
			}
			list = append(list, entry)
		}
	}
	return list, nil
}

func (c *call) createPool() (any, error) {
	id := c.get("poolid")
	if c.checkPool(id) == nil {
		return nil, fmt.Errorf("create pool failed: pool '%s' already exists", id)
	}
	c.state.Pools[id] = c.get("comment")
	return nil, nil
}
