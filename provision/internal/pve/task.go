package pve

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// taskTimeout bounds the wait for one task. Full clones of large disks take long.
const taskTimeout = 2 * time.Hour

// Task is a job that a node runs in the background.
type Task struct {
	UPID string `json:"upid"`
	Type string `json:"type"`
	// ID is the VMID for a VM's task. A clone names its source.
	ID string `json:"id"`
}

// Changes reports whether the task alters the VM. An open console does not.
func (t Task) Changes(vmid int) bool {
	return t.ID == strconv.Itoa(vmid) && (strings.HasPrefix(t.Type, "qm") || t.Type == "resize")
}

// Running lists the tasks that are under way on a node.
func (c *Client) Running(ctx context.Context, node string) ([]Task, error) {
	var tasks []Task
	err := c.get(ctx, nodePath(node, "/tasks"), Params{"source": "active", "limit": 5000}, &tasks)
	return tasks, err
}

// Drain waits for those of the node's running tasks that match, however they end.
func (c *Client) Drain(ctx context.Context, node string, match func(Task) bool) error {
	tasks, err := c.Running(ctx, node)
	if err != nil {
		return fmt.Errorf("listing the tasks on %s: %w", node, err)
	}
	for _, task := range tasks {
		if !match(task) {
			continue
		}
		if _, err := c.await(ctx, task.UPID); err != nil {
			return err
		}
	}
	return nil
}

// run sends a request and waits for the task that it starts, if it starts one.
func (c *Client) run(ctx context.Context, method, path string, params Params) error {
	var upid string
	if err := c.send(ctx, method, path, params, &upid); err != nil {
		return err
	}
	return c.finish(ctx, upid)
}

func (c *Client) finish(ctx context.Context, upid string) error {
	if upid == "" {
		return nil
	}
	exit, err := c.await(ctx, upid)
	if err != nil || exit == "OK" || strings.HasPrefix(exit, "WARNINGS") {
		return err
	}
	return fmt.Errorf("%s (task %s)", exit, upid)
}
