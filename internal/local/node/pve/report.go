package pve

import "time"

// reportCycle is how often a node reports its VMs and its memory to the cluster.
const reportCycle = 10 * time.Second

// report is what the nodes last reported, and all that the list of resources knows of them.
type report struct {
	next   time.Time
	vms    map[int]object
	memory map[string]int64 // in use, by node
}

// relock takes the mutex before a change. If a report has fallen due since the
// last change, it is made first, which is as good as having made it on time.
func (c *Cluster) relock() {
	if c.mu.Lock(); !time.Now().Before(c.report.next) {
		c.publish()
	}
}

func (c *Cluster) publish() {
	c.report = report{time.Now().Add(c.untilNext(reportCycle)), map[int]object{}, map[string]int64{}}
	for _, vm := range c.state.VMs {
		c.reportVM(vm)
	}
}

func (c *Cluster) reportVM(vm *VM) {
	entry := c.describeVM(vm)
	entry["maxcpu"], entry["template"] = entry["cpus"], bit(vm.template())
	for _, key := range []string{"cpus", "tags", "lock"} {
		delete(entry, key)
	}
	if c.report.vms[vm.ID] = entry; entry["status"] == "running" {
		c.report.memory[vm.Node] += memoryBytes(vm.Config)
	}
}
