package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Keys below the prefix, beside the objects. They are a stored format.
const (
	storeIDKey        = "identity/store"
	installationIDKey = "identity/installation"
	snapshotKey       = "identity/snapshot"
)

// Identity is what Remuda's etcd knows of itself.
type Identity struct {
	StoreID        string
	InstallationID string
	// Empty is true while it contains no object.
	Empty bool
}

// Identity reads the identity of Remuda's etcd. One that has none gets a new store ID, and the given
// installation ID or else a new one.
func (s *Store) Identity(ctx context.Context, installationID string) (Identity, error) {
	store, installation := s.key(storeIDKey), s.key(installationIDKey)
	reads := []clientv3.Op{
		clientv3.OpGet(store),
		clientv3.OpGet(installation),
		clientv3.OpGet(s.key(v1beta1.GroupName)+"/", clientv3.WithPrefix(), clientv3.WithCountOnly()),
	}
	response, err := s.client.Txn(ctx).Then(reads...).Commit()
	if err != nil {
		return Identity{}, err
	}
	storeIDs, installationIDs := response.Responses[0].GetResponseRange().Kvs, response.Responses[1].GetResponseRange().Kvs
	if len(storeIDs) > 0 && len(installationIDs) > 0 {
		return Identity{
			StoreID:        string(storeIDs[0].Value),
			InstallationID: string(installationIDs[0].Value),
			Empty:          response.Responses[2].GetResponseRange().Count == 0,
		}, nil
	}
	// Of several replicas that start together, the first one's IDs stand.
	_, err = s.client.Txn(ctx).Then(putIfAbsent(store, newID()), putIfAbsent(installation, cmp.Or(installationID, newID()))).Commit()
	if err != nil {
		return Identity{}, err
	}
	return s.Identity(ctx, installationID)
}

// SetInstallationID changes the installation ID of the etcd that was read as seen.
func (s *Store) SetInstallationID(ctx context.Context, seen Identity, id string) error {
	response, err := s.client.Txn(ctx).
		If(clientv3.Compare(clientv3.Value(s.key(storeIDKey)), "=", seen.StoreID)).
		Then(clientv3.OpPut(s.key(installationIDKey), id)).Commit()
	if err == nil && !response.Succeeded {
		return errors.New("the ID of Remuda's etcd changed")
	}
	return err
}

func putIfAbsent(key, value string) clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key), "=", 0)}, []clientv3.Op{clientv3.OpPut(key, value)}, nil)
}

func (s *Store) key(name string) string { return path.Join(s.prefix, name) }

// newID returns letters and digits that every cloud accepts in a tag.
func newID() string { return strings.ToLower(rand.Text()[:12]) }
