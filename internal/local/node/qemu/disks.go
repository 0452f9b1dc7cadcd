package qemu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/local/node/pve"
)

func diskFile(slot string) string { return slot + ".qcow2" }

func (b *Backend) uploadPath(name string) string { return filepath.Join(b.dir, "uploads", name) }

// image runs qemu-img in a VM's folder. Relative names keep commas and colons
// in the node's own path away from QEMU's option parser, and let the node be moved.
func (b *Backend) image(ctx context.Context, vmid int, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, imageTool, args...)
	cmd.Dir, cmd.SysProcAttr = b.vmDir(vmid), tiedToParent()
	if err := os.MkdirAll(cmd.Dir, 0o700); err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", imageTool, args[0], err, oneLine(stderr.String()))
	}
	return output, nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Upload keeps a file once all of it has arrived.
func (b *Backend) Upload(name string, content io.Reader) error {
	path := b.uploadPath(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), partialPattern)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

const partialPattern = ".partial-*"

// removePartialUploads frees the room of uploads that a crash cut off.
func (b *Backend) removePartialUploads() {
	entries, _ := os.ReadDir(b.uploadPath(""))
	for _, entry := range entries {
		if partial, _ := filepath.Match(partialPattern, entry.Name()); partial {
			os.Remove(b.uploadPath(entry.Name()))
		}
	}
}

// RemoveUpload deletes an uploaded file.
func (b *Backend) RemoveUpload(name string) error { return os.RemoveAll(b.uploadPath(name)) }

// CreateDisk makes an empty disk.
func (b *Backend) CreateDisk(ctx context.Context, disk pve.Disk, size int64) error {
	_, err := b.image(ctx, disk.VMID, "create", "-f", "qcow2", diskFile(disk.Slot), strconv.FormatInt(size, 10))
	return err
}

// ImportDisk copies an upload. Like Proxmox, it refuses an image that refers to
// other files, which would hand the host's files to a guest.
func (b *Backend) ImportDisk(ctx context.Context, disk pve.Disk, upload string) (int64, error) {
	source, format := "../../uploads/"+upload, strings.TrimPrefix(filepath.Ext(upload), ".")
	if format != "qcow2" && format != "raw" {
		return 0, fmt.Errorf("the local node imports qcow2 and raw images, not %s", format)
	}
	output, err := b.image(ctx, disk.VMID, "info", "--output=json", "-f", format, source)
	if err != nil {
		return 0, err
	}
	var info struct {
		Size     int64  `json:"virtual-size"`
		Backing  string `json:"backing-filename"`
		Specific struct {
			Data struct {
				File string `json:"data-file"`
			} `json:"data"`
		} `json:"format-specific"`
	}
	if err := json.Unmarshal(output, &info); err != nil {
		return 0, fmt.Errorf("reading %s's description of the upload: %w", imageTool, err)
	}
	if info.Backing != "" || info.Specific.Data.File != "" {
		return 0, errors.New("backing files and data files are not allowed in an untrusted image")
	}
	_, err = b.image(ctx, disk.VMID, "convert", "-f", format, "-O", "qcow2", source, diskFile(disk.Slot))
	return info.Size, err
}

// CloneDisk copies a disk or, if linked, makes an overlay on it.
func (b *Backend) CloneDisk(ctx context.Context, disk, from pve.Disk, linked bool) error {
	source := fmt.Sprintf("../%d/%s", from.VMID, diskFile(from.Slot))
	args := []string{"convert", "-f", "qcow2", "-O", "qcow2", source, diskFile(disk.Slot)}
	if linked {
		args = []string{"create", "-f", "qcow2", "-F", "qcow2", "-b", source, diskFile(disk.Slot)}
	}
	_, err := b.image(ctx, disk.VMID, args...)
	return err
}

// ResizeDisk grows a disk, whether or not its VM runs.
func (b *Backend) ResizeDisk(ctx context.Context, disk pve.Disk, size int64) error {
	if p := b.process(disk.VMID); p != nil {
		return p.monitor.call(ctx, "block_resize", object{"device": disk.Slot, "size": size}, nil)
	}
	_, err := b.image(ctx, disk.VMID, "resize", "-f", "qcow2", diskFile(disk.Slot), strconv.FormatInt(size, 10))
	return err
}

// Destroy removes a stopped VM's folder.
func (b *Backend) Destroy(vmid int) error { return os.RemoveAll(b.vmDir(vmid)) }
