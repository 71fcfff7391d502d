package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
)

const (
	maintenanceInterval = time.Minute
	// Defragmenting blocks all requests, so it waits until it frees this much, and half of the file.
	minWaste       = 32 << 20
	snapshotLayout = "remuda-20060102T150405Z.db"
)

// They are vectors so as to be absent with an external etcd.
var (
	lastBackup = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "remuda_store_last_backup_timestamp_seconds",
		Help: "When the newest snapshot of the embedded etcd was taken, or 0 if none could be.",
	}, nil)
	fullness = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "remuda_store_fullness_ratio",
		Help: "The size of the embedded etcd's data, as a part of the size at which it takes no new objects.",
	}, nil)
	voters = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "remuda_store_voters",
		Help: "The number of voting members of the embedded etcd. Each of them that runs reports it.",
	}, nil)
)

func init() { legacyregistry.MustRegister(lastBackup, fullness, voters) }

// maintain reclaims space, and takes a snapshot if one is due. The API server's storage layer does the
// routine compaction, at --etcd-compaction-interval.
func (s *Store) maintain(ctx context.Context, now time.Time) {
	s.countVoters(ctx)
	if err := s.reclaim(ctx, minWaste); err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Could not defragment the embedded etcd")
	}
	if err := s.snapshotIfDue(ctx, now); err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Could not take a snapshot of the embedded etcd")
	}
}

// countVoters reports nothing from a member that does not vote, or does not answer.
func (s *Store) countVoters(ctx context.Context) {
	listed, err := s.client.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		voters.Reset()
		return
	}
	count, votes := 0, false
	for _, member := range listed.Members {
		if !member.IsLearner {
			count, votes = count+1, votes || member.ID == listed.Header.MemberId
		}
	}
	if voters.WithLabelValues().Set(float64(count)); !votes {
		voters.Reset()
	}
}

func outOfSpace(status *clientv3.StatusResponse) bool {
	return strings.Contains(strings.Join(status.Errors, " "), "NOSPACE")
}

// reclaim gives compacted space back. A full etcd rejects all writes, the routine compaction's too,
// until it has been compacted and defragmented and its alarm is cleared.
func (s *Store) reclaim(ctx context.Context, minWaste int64) error {
	status, err := s.client.Status(ctx, s.member.endpoint())
	if err != nil {
		return err
	}
	full := outOfSpace(status)
	if waste := status.DbSize - status.DbSizeInUse; !full && (waste < minWaste || waste < status.DbSizeInUse) {
		return nil
	}
	if full {
		if _, err := s.client.Compact(ctx, status.Header.Revision, clientv3.WithCompactPhysical()); err != nil {
			klog.ErrorS(err, "Could not compact the full etcd")
		}
	}
	if _, err := s.client.Defragment(ctx, s.member.endpoint()); err != nil || !full {
		return err
	}
	_, err = s.client.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	return err
}

func (s *Store) snapshotIfDue(ctx context.Context, now time.Time) error {
	options := s.member.Options
	if options.SnapshotInterval <= 0 {
		return nil
	}
	// The gauge is set on every return, or snapshots that have failed from the start would raise no alert.
	var newest time.Time
	defer func() { lastBackup.WithLabelValues().Set(float64(max(0, newest.Unix()))) }()
	if err := os.MkdirAll(options.SnapshotDir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(options.SnapshotDir)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		if taken, err := time.Parse(snapshotLayout, entry.Name()); err == nil {
			names, newest = append(names, entry.Name()), taken
		}
	}
	if now.Sub(newest) < options.SnapshotInterval {
		return nil
	}
	// Snapshots of an etcd that was erased would push out the ones that can bring it back.
	objects, err := s.client.Get(ctx, s.key("machine.remuda.io/cloudaccounts")+"/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil || (objects.Count == 0 && len(names) > 0) {
		return err
	}
	if err := s.download(ctx, filepath.Join(options.SnapshotDir, now.UTC().Format(snapshotLayout))); err != nil {
		return err
	}
	newest = now
	for _, name := range names[:max(0, len(names)+1-max(1, options.SnapshotsKept))] {
		err = errors.Join(err, os.Remove(filepath.Join(options.SnapshotDir, name)))
	}
	return err
}

// download writes a file that `etcdutl snapshot restore` reads.
func (s *Store) download(ctx context.Context, file string) error {
	response, err := s.client.SnapshotWithVersion(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = response.Snapshot.Close() }()
	partial, err := os.OpenFile(filepath.Join(filepath.Dir(file), "partial"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(partial, response.Snapshot)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), file)
}
