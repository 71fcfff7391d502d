package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/component-base/metrics/testutil"

	"github.com/remuda-io/remuda/internal/installation"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const accountKey = "machine.remuda.io/cloudaccounts/lab"

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type rig struct {
	*Store
	t    *testing.T
	stop func()
}

func open(t *testing.T, dir string, cluster corev1client.CoreV1Interface) rig {
	t.Helper()
	store, err := Open(t.Context(), Options{Dir: dir, SnapshotInterval: time.Hour, SnapshotsKept: 2, QuotaBytes: 4 << 20}, cluster, &storagebackend.Config{Prefix: "/remuda"})
	must(t, err)
	r := rig{store, t, sync.OnceFunc(store.Close)}
	t.Cleanup(r.stop)
	return r
}

// newCluster has no installation.
func newCluster() corev1client.CoreV1Interface {
	cluster := kubefake.NewClientset()
	fc.Serve(&cluster.Fake, cluster.Tracker())
	return cluster.CoreV1()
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
	identity, err := r.Identity(r.t.Context())
	must(r.t, err)
	return identity
}

func (r rig) expectSnapshots(newest time.Time, hours ...int) {
	r.t.Helper()
	var want []string
	for _, hour := range hours {
		want = append(want, filepath.Join(r.member.SnapshotDir, fmt.Sprintf("remuda-20300101T%d0000Z.db", hour)))
	}
	files, _ := filepath.Glob(filepath.Join(r.member.SnapshotDir, "*"))
	reported, err := testutil.GetGaugeMetricValue(lastBackup.WithLabelValues())
	if must(r.t, err); !slices.Equal(files, want) || int64(reported) != newest.Unix() {
		r.t.Errorf("the snapshots are %v, and the newest is reported at %v; want %v and %v", files, time.Unix(int64(reported), 0), want, newest)
	}
}

func TestSnapshotsRotateButNeverMakeWayForThoseOfAnErasedStore(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	must(t, r.put(accountKey, "x"))
	for minutes := 0; minutes <= 150; minutes += 30 {
		r.maintain(t.Context(), noon.Add(time.Duration(minutes)*time.Minute))
	}
	r.expectSnapshots(noon.Add(2*time.Hour), 13, 14)

	_, err := r.client.Delete(t.Context(), r.key(accountKey))
	must(t, err)
	r.maintain(t.Context(), noon.Add(5*time.Hour))
	r.expectSnapshots(noon.Add(2*time.Hour), 13, 14)

	dir := r.member.SnapshotDir
	must(t, errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600)))
	if r.snapshotIfDue(t.Context(), noon) == nil {
		t.Error("a snapshot into a folder that cannot be created succeeded")
	}
	r.expectSnapshots(time.Unix(0, 0))
}

func TestASnapshotInThePlaceOfTheOnlyMemberStartsAGenerationAboveEveryRevision(t *testing.T) {
	dir, cluster := t.TempDir(), newCluster()
	r := open(t, dir, cluster)
	must(t, r.put(accountKey, "x"))
	r.maintain(t.Context(), noon)
	if _, err := Open(t.Context(), r.member.Options, cluster, &storagebackend.Config{}); err == nil || !strings.Contains(err.Error(), "another process uses it") {
		t.Errorf("a second etcd in the folder: %v", err)
	}
	r.stop()
	restarted := open(t, dir, cluster)
	if restarted.stop(); restarted.generation != r.generation {
		t.Errorf("a restart changed the generation %s to %s", r.generation, restarted.generation)
	}

	const served = 5_000_000_000
	must(t, installation.Update(t.Context(), cluster, func(record *installation.Record) error {
		record.ID, record.StoreID, record.Mark.Revision = "i", "s", served
		return nil
	}))
	must(t, os.RemoveAll(filepath.Join(dir, "etcd")))
	must(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: filepath.Join(dir, "snapshots", noon.Format(snapshotLayout)), OutputDataDir: filepath.Join(dir, "etcd"),
		// The defaults of etcdutl's command line.
		Name: "default", PeerURLs: []string{"http://localhost:2380"}, InitialCluster: "default=http://localhost:2380", InitialClusterToken: "etcd-cluster",
	}))
	restored := open(t, dir, cluster)
	record, err := installation.Load(t.Context(), cluster)
	if must(t, err); restored.identity().Empty || restored.identity().Revision <= served || record.Hold == "" || !r.Superseded(record) || restored.Superseded(record) {
		t.Errorf("the snapshot came back as %+v, with %+v", restored.identity(), record)
	}
	if _, err := restored.client.Get(t.Context(), accountKey, clientv3.WithRev(served)); !errors.Is(err, rpctypes.ErrCompacted) {
		t.Errorf("reading at a revision that was served before returned %v", err)
	}
}

func TestAnEmptyDiskFoundsNothingWhileTheDataIsElsewhere(t *testing.T) {
	cluster := fc.New(t).Kube.CoreV1()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var said string
	dir := t.TempDir()
	_, err := Open(ctx, Options{Dir: dir, Waiting: func(why string) { said = why; cancel() }}, cluster, &storagebackend.Config{})
	if _, statErr := os.Stat(filepath.Join(dir, "etcd")); !errors.Is(err, context.Canceled) || statErr == nil || !strings.Contains(said, "storage.embedded.placement=claims") {
		t.Errorf("it returned %v, and said %q", err, said)
	}
}

func TestOnlyAnObjectMovesTheMark(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	must(t, r.Rename(t.Context(), r.identity(), "i", Origin{}))
	unmarked := r.identity()
	for range 2 {
		must(t, r.AdvanceMark(t.Context(), unmarked))
	}
	marked := r.identity()
	if !r.ChangedSinceMark(unmarked) || marked.Mark.Count != 1 || marked.WrittenSinceMark() || r.ChangedSinceMark(marked) {
		t.Fatalf("the identity is %+v", marked)
	}
	must(t, r.put("no-object", "x"))
	if r.identity(); r.ChangedSinceMark(marked) {
		t.Error("another key counts as a change")
	}
	must(t, r.put(accountKey, "x"))
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return r.ChangedSinceMark(marked), nil }))

	must(t, r.Rename(t.Context(), marked, "i", Origin{}))
	if err := (Objects{Store: r.Store}).Write(t.Context(), marked, []Object{{Path: "machines/a/m", JSON: []byte("{}")}}); !errors.Is(err, ErrChanged) {
		t.Errorf("a write for the earlier identity returned %v", err)
	}
}

func TestAFullStoreRecoversAutomatically(t *testing.T) {
	r := open(t, t.TempDir(), newCluster())
	large := strings.Repeat("x", 512<<10)
	for i := 0; r.put("churn", large) == nil; i++ {
		if i == 1000 {
			t.Fatal("etcd never filled")
		}
	}
	must(t, r.measure(t.Context()))
	if was, err := testutil.GetGaugeMetricValue(fullness.WithLabelValues()); err != nil || was < 0.8 {
		t.Errorf("a full etcd is reported at %v, %v", was, err)
	}
	must(t, r.put("churn", large))

	// Short of full, it waits for enough waste.
	deleted, err := r.client.Delete(t.Context(), r.key("churn"))
	must(t, err)
	_, err = r.client.Compact(t.Context(), deleted.Header.Revision, clientv3.WithCompactPhysical())
	must(t, err)
	backend := r.member.etcd.Server.Backend()
	backend.ForceCommit()
	must(t, r.reclaim(t.Context(), minWaste))
	before := backend.Size()
	must(t, r.reclaim(t.Context(), 1))
	if after := backend.Size(); before < int64(len(large)) || after >= int64(len(large)) {
		t.Errorf("the file went from %d to %d bytes", before, after)
	}
}
