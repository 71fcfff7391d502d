package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/remuda-io/remuda/internal/installation"
)

// revisionGap is far more than etcd can have served since its revision was last recorded.
const revisionGap = 1_000_000_000

// found prepares the disk for a generation that this member is to start. It can be repeated after a crash.
func (m *member) found(ctx context.Context, record *installation.Record, d disk) error {
	next, staging := disk{Generation: record.Store.Generation}, m.path(stagingName)
	if record.StoreID == "" && !d.hasData {
		if err := m.setAside(); err != nil {
			return err
		}
		return next.write(m.path(dataName))
	}
	if staged, err := readDisk(staging); err != nil || staged.Generation != next.Generation {
		source := m.path(dataName)
		if !record.Store.FromDisk || !d.hasData {
			source = m.path("run", "empty")
			defer func() { _ = os.RemoveAll(source) }()
			if err := os.RemoveAll(source); err != nil {
				return err
			}
		}
		if err := m.applyLog(ctx, source); err != nil {
			return fmt.Errorf("applying the member's log: %w", err)
		}
		if err := m.rebuild(datadir.ToBackendFileName(source), staging, record); err != nil {
			return fmt.Errorf("rebuilding the database: %w", err)
		}
		if err := next.write(staging); err != nil {
			return err
		}
	}
	if err := m.setAside(); err != nil {
		return err
	}
	return rename(staging, m.path(dataName))
}

// applyLog brings all of a directory's log into its database, or gives an empty directory an empty database. The end
// of a log may have been acknowledged to a client without this member's having heard that it was committed.
func (m *member) applyLog(ctx context.Context, dir string) error {
	if !wal.Exist(datadir.ToWALDir(dir)) {
		return m.runIsolated(ctx, dir, func(e *embed.Etcd) bool { return closed(e.Server.ReadyNotify()) })
	}
	// This start cuts off a record that a crash has torn.
	if err := m.runIsolated(ctx, dir, func(*embed.Etcd) bool { return true }); err != nil {
		return err
	}
	end, err := endOfLog(dir, true)
	if err != nil || end.inSnapshot {
		return err
	}
	return m.runIsolated(ctx, dir, func(e *embed.Etcd) bool { return e.Server.AppliedIndex() >= end.index })
}

func (m *member) runIsolated(ctx context.Context, dir string, until func(*embed.Etcd) bool) error {
	e, err := embed.StartEtcd(m.isolated(dir))
	if err != nil {
		return err
	}
	defer stopEtcd(e)
	return await(ctx, e, func() bool { return until(e) })
}

// logEnd is the last entry of a log.
type logEnd struct {
	term, index uint64
	// inSnapshot is true if a snapshot has taken its place.
	inSnapshot bool
}

// endOfLog reads a member's log. With commit it declares the whole log committed, for which etcd must be stopped.
func endOfLog(dir string, commit bool) (logEnd, error) {
	dir = datadir.ToWALDir(dir)
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil {
		return logEnd{}, err
	}
	from := &walpb.Snapshot{Index: new(uint64(0)), Term: new(uint64(0))}
	if len(snapshots) > 0 {
		from = snapshots[len(snapshots)-1]
	}
	open := wal.OpenForRead
	if commit {
		open = wal.Open
	}
	log, err := open(zap.NewNop(), dir, from)
	if err != nil {
		return logEnd{}, err
	}
	defer func() { _ = log.Close() }()
	_, state, entries, err := log.ReadAll()
	if err != nil {
		return logEnd{}, err
	}
	if len(entries) == 0 {
		return logEnd{term: from.GetTerm(), index: from.GetIndex(), inSnapshot: true}, nil
	}
	end := logEnd{term: entries[len(entries)-1].GetTerm(), index: entries[len(entries)-1].GetIndex()}
	if !commit || state.GetCommit() >= end.index {
		return end, nil
	}
	committed := &raftpb.HardState{Term: new(max(end.term, state.GetTerm())), Vote: new(state.GetVote()), Commit: new(end.index)}
	return end, errors.Join(log.Save(committed, nil), log.Sync())
}

// rebuild makes a cluster of one from a database. Its revision is above any that was served, and compacted, so that
// every watcher lists again.
func (m *member) rebuild(database, into string, record *installation.Record) error {
	latest, err := latestRevision(database)
	if err = errors.Join(err, os.RemoveAll(into)); err != nil {
		return err
	}
	peerURL := cmp.Or(m.url(), noPeerURL)
	return snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: database, SkipHashCheck: true, OutputDataDir: into,
		Name: m.Name, PeerURLs: []string{peerURL}, InitialCluster: m.Name + "=" + peerURL, InitialClusterToken: record.Store.Generation,
		RevisionBump: uint64(max(0, record.Mark.Revision-latest) + revisionGap), MarkCompacted: true,
	})
}

func latestRevision(database string) (revision int64, err error) {
	db, err := bolt.Open(database, 0o600, &bolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return 0, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		keys := tx.Bucket(schema.Key.Name())
		if keys == nil {
			return fmt.Errorf("%s is no database of etcd", database)
		}
		if key, _ := keys.Cursor().Last(); key != nil {
			revision = mvcc.BytesToRev(key).Main
		}
		return nil
	})
	return revision, errors.Join(err, db.Close())
}
