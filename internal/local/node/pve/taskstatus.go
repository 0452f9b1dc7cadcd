package pve

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// statusWait lets a poll catch the end of a short task, so that it needs no second one.
const statusWait = 250 * time.Millisecond

func (t *task) describe() object {
	return object{"upid": t.upid, "node": t.node, "pid": t.pid, "pstart": t.pid, "starttime": t.start.Unix(), "type": t.kind, "id": t.id}
}

func (c *call) findTask() (*task, error) {
	if t := c.byUPID[c.get("upid")]; t != nil && t.node == c.get("node") {
		if t.token != c.token {
			return t, c.need("/nodes/"+t.node, "Sys.Audit")
		}
		return t, nil
	}
	return nil, badParam("upid", "no such task")
}

func (c *call) taskStatus() (any, error) {
	t, err := c.findTask()
	if err != nil {
		return nil, err
	}
	if t.exit == "" && !c.config.Instant {
		c.freeWorker() // Proxmox would have answered by now.
		c.mu.Unlock()
		select {
		case <-t.done:
		case <-time.After(statusWait):
		}
		c.mu.Lock()
	}
	status := t.describe()
	status["user"], status["tokenid"], _ = strings.Cut(t.token, "!")
	if status["status"] = "running"; t.exit != "" {
		status["status"], status["exitstatus"] = "stopped", t.exit
	}
	return status, nil
}

// taskLog has only the line that ends a task's log.
func (c *call) taskLog() (any, error) {
	t, err := c.findTask()
	if err != nil {
		return nil, err
	}
	line := "TASK " + t.exit
	if t.failed() {
		line = "TASK ERROR: " + t.exit
	} else if t.exit == "" {
		line = "no content"
	}
	return []object{{"n": 1, "t": line}}, nil
}

func (t *task) failed() bool {
	return t.exit != "" && t.exit != "OK" && !strings.HasPrefix(t.exit, "WARNINGS")
}

// archivedTasks is how many ended tasks a node is sure to list: one file of 50,000 bytes.
const archivedTasks = 500

// nodeTasks lists the tasks that have ended, the last to end first. Source adds,
// or puts in their place, those that run.
func (c *call) nodeTasks() (any, error) {
	source := cmp.Or(c.get("source"), "archive")
	var active, archive []*task
	for _, t := range slices.Backward(c.tasks[c.get("node")]) {
		if ended := t.exit != "" && !time.Now().Before(t.archived); !ended && source != "archive" {
			active = append(active, t)
		} else if ended && source != "active" {
			archive = append(archive, t)
		}
	}
	slices.SortStableFunc(archive, func(a, b *task) int { return b.archived.Compare(a.archived) })
	list := []object{}
	for i, t := range append(active, archive[:min(archivedTasks, len(archive))]...) {
		if !c.lists(t) {
			continue
		}
		entry := t.describe()
		if entry["user"], entry["status"] = t.token, "RUNNING"; i >= len(active) {
			entry["user"], entry["tokenid"], _ = strings.Cut(t.token, "!")
			entry["status"], entry["endtime"] = t.exit, t.archived.Unix()
		}
		list = append(list, entry)
	}
	list = list[min(c.number("start", 0), len(list)):]
	return list[:min(c.number("limit", 50), len(list))], nil
}

// lists reports whether the token may see a task, and the call's filters let it through.
func (c *call) lists(t *task) bool {
	return (t.token == c.token || c.may("/nodes/"+t.node, "Sys.Audit")) &&
		cmp.Or(c.get("vmid"), t.id) == t.id &&
		cmp.Or(c.get("typefilter"), t.kind) == t.kind &&
		t.start.Unix() >= int64(c.number("since", 0)) &&
		(t.exit != "OK" || !c.flag("errors"))
}
