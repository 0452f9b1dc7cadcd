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
			list = append(list, object{"poolid": id, "comment": c.state.Pools[id]})
		}
	}
	return list, nil
}
