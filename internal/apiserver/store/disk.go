package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/pkg/v3/ioutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"k8s.io/klog/v2"
)

// The names below Options.Dir, and that of the file in etcd's own directory. They are a stored format.
const (
	dataName     = "etcd"
	stagingName  = "etcd.new"
	replacedName = "etcd.replaced"
	diskFileName = "remuda.json"
)

// disk is what a member's directory says of itself. Data from v0.1.0, or from etcdutl, has no generation.
type disk struct {
	Generation string `json:"generation"`
	// ID is the member's, or zero until a founder has started.
	ID uint64 `json:"id,string"`
	// Since is the raft index of the first list that had the member. An earlier list says nothing about it.
	Since uint64 `json:"since,omitempty"`
	// FailedStarts counts the starts in a row that neither reached a quorum nor were stopped in order.
	FailedStarts int `json:"failedStarts,omitempty"`

	hasData bool
}

// readDisk takes no error for an empty disk.
func readDisk(dir string) (d disk, err error) {
	logs, err := fileutil.ReadDir(datadir.ToWALDir(dir), fileutil.WithExt(".wal"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return d, err
	}
	d.hasData = len(logs) > 0
	path := filepath.Join(dir, diskFileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return d, err
	}
	if err := json.Unmarshal(text, &d); err != nil {
		return d, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

func (d disk) write(dir string) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, diskFileName), text)
}

// writeFile leaves the old content or the new, whenever the power fails.
func writeFile(path string, content []byte) error {
	if err := ioutil.WriteAndSyncFile(path+".tmp", content, 0o600); err != nil {
		return err
	}
	return rename(path+".tmp", path)
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// setAside makes way for other data. What was there stays until the next time.
func (m *member) setAside() error {
	if _, err := os.Stat(datadir.ToBackendFileName(m.path(dataName))); errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(m.path(dataName))
	} else if err != nil {
		return err
	}
	if err := os.RemoveAll(m.path(replacedName)); err != nil {
		return err
	}
	klog.InfoS("Setting the member's earlier data aside", "directory", m.path(replacedName))
	return rename(m.path(dataName), m.path(replacedName))
}

func (m *member) path(elements ...string) string {
	return filepath.Join(append([]string{m.Dir}, elements...)...)
}
