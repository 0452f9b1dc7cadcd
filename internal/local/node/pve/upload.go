package pve

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// upload is a file that a client has sent to a storage.
type upload struct {
	Node    string `json:"node"`
	Storage string `json:"storage"`
	Content string `json:"content"`
	Name    string `json:"name"`
	Size    int64  `json:"size"`
	Time    int64  `json:"time"`
}

func (u upload) volume() string { return u.Storage + ":" + u.Content + "/" + u.Name }

func (u upload) format() string { return strings.TrimPrefix(path.Ext(u.Name), ".") }

// file is the upload's name in the backend.
func (u upload) file() string { return u.Storage + "-" + u.Content + "-" + u.Name }

var (
	uploadExtensions = map[string][]string{"iso": {"iso", "img"}, "import": {"qcow2", "raw", "vmdk"}}
	unsafeInName     = regexp.MustCompile(`[^\w.+=-]`)
	checksums        = map[string]func() hash.Hash{
		"": sha256.New, "md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224,
		"sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}
	errChecksum = errors.New("checksum mismatch")
)

func (c *call) upload() (any, error) {
	u := upload{
		Node: c.get("node"), Storage: c.get("storage"), Content: c.get("content"),
		Name: unsafeInName.ReplaceAllString(c.get("filename"), "_"), Time: time.Now().Unix(),
	}
	newHash := checksums[c.get("checksum-algorithm")]
	switch {
	case c.file == nil:
		return nil, errors.New("missing temporary file name")
	case uploadExtensions[u.Content] == nil:
		return nil, badParam("content", "upload content type '%s' not allowed", u.Content)
	case !slices.Contains(uploadExtensions[u.Content], u.format()), u.Content == "import" && c.release < withDiskUploads:
		return nil, badParam("filename", "invalid filename or wrong extension")
	case newHash == nil:
		return nil, badParam("checksum-algorithm", "value does not have a value in the enumeration")
	}
	if _, err := c.storage(u.Storage, u.Node, u.Content); err != nil {
		return nil, err
	}
	content := &checkedReader{source: c.file, hash: newHash(), want: c.get("checksum")}
	stored := c.unlocked(func() error { return c.backend.Upload(u.file(), content) })
	if stored != nil && !errors.Is(stored, errChecksum) {
		return nil, stored
	}
	u.Size = content.size
	return c.spawn("imgcopy", 0, func(t *task) error {
		if err := errors.Join(stored, t.takeTime()); err != nil {
			return err
		}
		if i := c.findUpload(u.Node, u.volume()); i >= 0 {
			c.state.Uploads = slices.Delete(c.state.Uploads, i, i+1)
		}
		c.state.Uploads = append(c.state.Uploads, u)
		return nil
	})
}

// checkedReader fails at the end of content that does not have the wanted checksum.
type checkedReader struct {
	source io.Reader
	hash   hash.Hash
	want   string // in hex; empty takes anything
	size   int64
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.hash.Write(p[:n])
	r.size += int64(n)
	if errors.Is(err, io.EOF) && r.want != "" {
		if want, _ := hex.DecodeString(r.want); !bytes.Equal(want, r.hash.Sum(nil)) {
			return n, fmt.Errorf("%w: got '%x' != expect '%s'", errChecksum, r.hash.Sum(nil), r.want)
		}
	}
	return n, err
}

// findUpload returns the index of a volume that a node can see, or -1.
func (c *Cluster) findUpload(node, volume string) int {
	return slices.IndexFunc(c.state.Uploads, func(u upload) bool {
		s, err := c.storage(u.Storage, node, "")
		return err == nil && u.volume() == volume && s.sees(node, u.Node)
	})
}

func (c *call) deleteUpload() (any, error) {
	volume := c.get("volume")
	if !strings.Contains(volume, ":") {
		volume = c.get("storage") + ":" + volume
	}
	return c.spawn("imgdel", 0, func(t *task) error {
		if err := t.takeTime(); err != nil {
			return err
		}
		i := c.findUpload(t.node, volume)
		if i < 0 {
			return fmt.Errorf("volume '%s' does not exist", volume)
		}
		if err := c.backend.RemoveUpload(c.state.Uploads[i].file()); err != nil {
			return err
		}
		c.state.Uploads = slices.Delete(c.state.Uploads, i, i+1)
		return nil
	})
}
