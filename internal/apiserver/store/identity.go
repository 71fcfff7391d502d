package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Keys below the prefix, beside the objects. They are a stored format.
const (
	identityPrefix    = "identity"
	storeIDKey        = identityPrefix + "/store"
	installationIDKey = identityPrefix + "/installation"
	markKey           = identityPrefix + "/mark"
	originKey         = identityPrefix + "/origin"
	// snapshotKey is in the snapshots that v0.1.0 took, and in no running etcd.
	snapshotKey = identityPrefix + "/snapshot"
)

// ErrChanged means that a write was made for an identity that etcd no longer has.
var ErrChanged = errors.New("the identity of Remuda's etcd has changed")

// Identity is what Remuda's etcd knows of itself. A new one has no IDs.
type Identity struct {
	StoreID        string
	InstallationID string
	// Empty is true while it contains no object.
	Empty        bool
	FromSnapshot bool
	Mark         Mark
	Origin       Origin
	// Revision is that at which all this was read.
	Revision int64

	// The revisions at which two keys were written.
	idRevision, markRevision int64
}

// Mark counts the times that objects have changed. Unlike the revision, it does not move with compactions, with other
// users of an external etcd, or before it has been compared with the cluster's copy.
type Mark struct {
	Count int64     `json:"count"`
	At    time.Time `json:"at"`
}

// Origin says how etcd came by its store ID.
type Origin struct {
	// Predecessor is the store ID whose data it carries on.
	Predecessor string `json:"predecessor,omitempty"`
	FromBackup  bool   `json:"fromBackup,omitempty"`
	Generation  string `json:"generation,omitempty"`
	// AsOf is how recent that data is. It is zero once the hold has been released.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Identity reads the identity through a quorum.
func (s *Store) Identity(ctx context.Context) (Identity, error) {
	response, err := s.client.Txn(ctx).Then(
		clientv3.OpGet(s.key(identityPrefix)+"/", clientv3.WithPrefix()),
		clientv3.OpGet(s.objectPrefix(), clientv3.WithPrefix(), clientv3.WithCountOnly()),
	).Commit()
	if err != nil {
		return Identity{}, err
	}
	identity := Identity{Empty: response.Responses[1].GetResponseRange().Count == 0, Revision: response.Header.Revision}
	for _, entry := range response.Responses[0].GetResponseRange().Kvs {
		switch string(entry.Key) {
		case s.key(storeIDKey):
			identity.StoreID, identity.idRevision = string(entry.Value), entry.ModRevision
		case s.key(installationIDKey):
			identity.InstallationID = string(entry.Value)
		case s.key(snapshotKey):
			identity.FromSnapshot = true
		case s.key(markKey):
			identity.markRevision, err = entry.ModRevision, json.Unmarshal(entry.Value, &identity.Mark)
		case s.key(originKey):
			err = json.Unmarshal(entry.Value, &identity.Origin)
		}
		if err != nil {
			return Identity{}, fmt.Errorf("the key %s: %w", entry.Key, err)
		}
	}
	return identity, nil
}

// Rename gives etcd a new store ID. Of several API servers that try, one succeeds.
func (s *Store) Rename(ctx context.Context, seen Identity, installationID string, origin Origin) error {
	origin.Generation = s.generation
	return s.commit(ctx, seen, clientv3.OpPut(s.key(storeIDKey), installation.NewID()), clientv3.OpPut(s.key(installationIDKey), installationID),
		s.putJSON(originKey, origin), clientv3.OpDelete(s.key(snapshotKey)))
}

// SetInstallationID changes the installation ID.
func (s *Store) SetInstallationID(ctx context.Context, seen Identity, id string) error {
	return s.commit(ctx, seen, clientv3.OpPut(s.key(installationIDKey), id))
}

// SetAsOf changes Origin.AsOf.
func (s *Store) SetAsOf(ctx context.Context, seen Identity, asOf time.Time) error {
	seen.Origin.AsOf = asOf
	return s.commit(ctx, seen, s.putJSON(originKey, seen.Origin))
}

// AdvanceMark raises the mark by one. It does nothing if another API server has done so.
func (s *Store) AdvanceMark(ctx context.Context, seen Identity) error {
	unmoved := clientv3.Compare(clientv3.ModRevision(s.key(markKey)), "=", seen.markRevision)
	next := s.putJSON(markKey, Mark{Count: seen.Mark.Count + 1, At: time.Now().UTC().Truncate(time.Second)})
	return s.commit(ctx, seen, clientv3.OpTxn([]clientv3.Cmp{unmoved}, []clientv3.Op{next}, nil))
}

func (s *Store) putJSON(name string, value any) clientv3.Op {
	text, _ := json.Marshal(value) // it has only strings, numbers and times of this era
	return clientv3.OpPut(s.key(name), string(text))
}

// commit writes only to the etcd that was read as seen.
func (s *Store) commit(ctx context.Context, seen Identity, writes ...clientv3.Op) error {
	response, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(s.key(storeIDKey)), "=", seen.idRevision)).Then(writes...).Commit()
	if err == nil && !response.Succeeded {
		return ErrChanged
	}
	return err
}

func (s *Store) objectPrefix() string { return s.key(v1beta1.GroupName) + "/" }

// WrittenSinceMark reports whether anything at all was written after the mark, be it no object.
func (i Identity) WrittenSinceMark() bool { return i.Revision > i.markRevision }

// changeWatch waits for the first change to an object after one mark.
type changeWatch struct {
	mutex   sync.Mutex
	from    int64
	cancel  context.CancelFunc
	changed *atomic.Bool
}

// ChangedSinceMark reports whether an object is known to have changed after the mark. It starts to look at the first
// call for each mark, and stops at the first change, so that it costs a busy etcd nothing.
func (s *Store) ChangedSinceMark(seen Identity) bool {
	if seen.markRevision == 0 {
		return true
	}
	w := &s.changes
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.from == seen.markRevision {
		return w.changed.Load()
	}
	if w.cancel != nil {
		w.cancel()
	}
	ctx, cancel := context.WithCancel(s.client.Ctx())
	changed := new(atomic.Bool)
	w.from, w.cancel, w.changed = seen.markRevision, cancel, changed
	go func() {
		defer cancel()
		// A watch that fails, as after a compaction, may have missed a change.
		<-s.client.Watch(ctx, s.objectPrefix(), clientv3.WithPrefix(), clientv3.WithRev(seen.markRevision+1))
		changed.Store(true)
	}()
	return false
}
