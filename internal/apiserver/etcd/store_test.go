package etcd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/component-base/metrics/testutil"
)

const accountKey = "machine.remuda.io/cloudaccounts/lab"

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type rig struct {
	*Store
	t    *testing.T
	stop func()
}

func open(t *testing.T, dir string) rig {
	t.Helper()
	store, err := Open(t.Context(), Options{Dir: dir, SnapshotInterval: time.Hour, SnapshotsKept: 2, QuotaBytes: 4 << 20}, &storagebackend.Config{Prefix: "/remuda"})
	must(t, err)
	r := rig{store, t, sync.OnceFunc(store.Close)}
	t.Cleanup(r.stop)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) put(key, value string) error {
	_, err := r.client.Put(r.t.Context(), r.key(key), value)
	return err
}

func (r rig) identity() Identity {
	r.t.Helper()
	identity, err := r.Identity(r.t.Context(), "")
	must(r.t, err)
	return identity
}

func (r rig) expectSnapshots(newest time.Time, hours ...int) {
	r.t.Helper()
	var want []string
	for _, hour := range hours {
		want = append(want, filepath.Join(r.embedded.options.SnapshotDir, fmt.Sprintf("remuda-20300101T%d0000Z.db", hour)))
	}
	files, _ := filepath.Glob(filepath.Join(r.embedded.options.SnapshotDir, "*"))
	reported, err := testutil.GetGaugeMetricValue(lastBackup.WithLabelValues())
	if must(r.t, err); !slices.Equal(files, want) || int64(reported) != newest.Unix() {
		r.t.Errorf("the snapshots are %v, and the newest is reported at %v; want %v and %v", files, time.Unix(int64(reported), 0), want, newest)
	}
}

func TestSnapshotsRotateButNeverMakeWayForThoseOfAnErasedStore(t *testing.T) {
	r := open(t, t.TempDir())
	must(t, r.put(accountKey, "x"))
	for minutes := 0; minutes <= 150; minutes += 30 {
		r.maintain(t.Context(), noon.Add(time.Duration(minutes)*time.Minute))
	}
	r.expectSnapshots(noon.Add(2*time.Hour), 13, 14)

	_, err := r.client.Delete(t.Context(), r.key(accountKey))
	must(t, err)
	r.maintain(t.Context(), noon.Add(5*time.Hour))
	r.expectSnapshots(noon.Add(2*time.Hour), 13, 14)

	dir := r.embedded.options.SnapshotDir
	must(t, errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600)))
	if r.snapshotIfDue(t.Context(), noon) == nil {
		t.Error("a snapshot into a folder that cannot be created succeeded")
	}
	r.expectSnapshots(time.Unix(0, 0))
}

func TestAStoreFromASnapshotHasItsObjectsAndANewID(t *testing.T) {
	dir := t.TempDir()
	r := open(t, dir)
	must(t, r.put(accountKey, "x"))
	original := r.identity()
	r.maintain(t.Context(), noon)
	if _, err := Open(t.Context(), r.embedded.options, &storagebackend.Config{}); err == nil || !strings.Contains(err.Error(), "another process uses it") {
		t.Errorf("a second etcd in the folder: %v", err)
	}

	// It dies while it takes the next one, which is no restore.
	must(t, errors.Join(os.WriteFile(r.snapshotFlag(), nil, 0o600), r.put(snapshotKey, "")))
	r.stop()
	r = open(t, dir)
	if after := r.identity(); after != original {
		t.Errorf("a restart changed %+v to %+v", original, after)
	}
	r.stop()

	must(t, os.RemoveAll(filepath.Join(dir, "etcd")))
	must(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: filepath.Join(dir, "snapshots", noon.Format(snapshotLayout)), OutputDataDir: filepath.Join(dir, "etcd"),
		RevisionBump: 1_000_000_000, MarkCompacted: true,
		// The defaults of etcdutl's command line.
		Name: "default", PeerURLs: []string{"http://localhost:2380"}, InitialCluster: "default=http://localhost:2380", InitialClusterToken: "etcd-cluster",
	}))
	if restored := open(t, dir).identity(); restored.Empty || restored.InstallationID != original.InstallationID || restored.StoreID == original.StoreID {
		t.Errorf("the etcd %+v came back as %+v", original, restored)
	}
}

func TestAFullStoreRecoversAutomatically(t *testing.T) {
	r := open(t, t.TempDir())
	large := strings.Repeat("x", 512<<10)
	for i := 0; r.put("churn", large) == nil; i++ {
		if i == 1000 {
			t.Fatal("etcd never filled")
		}
	}
	must(t, r.reclaim(t.Context(), minWaste))
	if was, err := testutil.GetGaugeMetricValue(fullness.WithLabelValues()); err != nil || was < 0.8 {
		t.Errorf("a full etcd is reported at %v, %v", was, err)
	}
	must(t, r.put("churn", large))

	// Short of full, it waits for enough waste.
	deleted, err := r.client.Delete(t.Context(), r.key("churn"))
	must(t, err)
	_, err = r.client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
	must(t, err)
	backend := r.embedded.server.Server.Backend()
	backend.ForceCommit()
	must(t, r.reclaim(t.Context(), minWaste))
	before := backend.Size()
	must(t, r.reclaim(t.Context(), 1))
	if after := backend.Size(); before < int64(len(large)) || after >= int64(len(large)) {
		t.Errorf("the file went from %d to %d bytes", before, after)
	}
}
