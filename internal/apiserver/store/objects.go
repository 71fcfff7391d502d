package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	pageSize = 500
	// A transaction stays well within etcd's default limits, of 128 operations and 1.5 MiB.
	batchSize, batchBytes = 100, 512 << 10
)

// Objects reads and writes objects beneath the registry, as text.
type Objects struct {
	*Store
	// Transformers encrypt at rest, and may be nil.
	Transformers value.ResourceTransformers
}

// Object is an object's JSON under its path: RESOURCE/NAME or RESOURCE/NAMESPACE/NAME.
type Object struct {
	Path string
	// JSON is nil for an object to delete.
	JSON []byte
}

// Transformer returns what encrypts a resource at rest.
func (o Objects) Transformer(resource string) value.Transformer {
	if o.Transformers == nil {
		return identity.NewEncryptCheckTransformer()
	}
	return o.Transformers.TransformerForResource(v1beta1.Resource(resource))
}

// Each visits every object as it was when seen was read.
func (o Objects) Each(ctx context.Context, seen Identity, visit func(Object) error) error {
	_, err := o.each(ctx, seen.Revision, func(key string, stored []byte) (err error) {
		object := Object{Path: strings.TrimPrefix(key, o.objectPrefix())}
		resource, _, _ := strings.Cut(object.Path, "/")
		if object.JSON, _, err = o.Transformer(resource).TransformFromStorage(ctx, stored, value.DefaultContext(key)); err != nil {
			return fmt.Errorf("decrypting %s: %w", object.Path, err)
		}
		return visit(object)
	})
	return err
}

// each visits every object as it is stored at a revision, or at the latest if that is zero, and returns the revision.
func (s *Store) each(ctx context.Context, revision int64, visit func(key string, stored []byte) error) (int64, error) {
	prefix := s.objectPrefix()
	for from := prefix; ; {
		page, err := s.client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithRev(revision), clientv3.WithLimit(pageSize))
		if err != nil {
			return 0, err
		}
		revision = cmp.Or(revision, page.Header.Revision)
		for _, entry := range page.Kvs {
			if err := visit(string(entry.Key), entry.Value); err != nil {
				return 0, err
			}
			from = string(entry.Key) + "\x00"
		}
		if !page.More {
			return revision, nil
		}
	}
}

// Write puts and deletes objects in their order, for as long as etcd has the identity that was seen. No path may
// occur twice.
func (o Objects) Write(ctx context.Context, seen Identity, objects []Object) error {
	var batch []clientv3.Op
	size := 0
	for i, object := range objects {
		key := o.objectPrefix() + object.Path
		write := clientv3.OpDelete(key)
		if object.JSON != nil {
			resource, _, _ := strings.Cut(object.Path, "/")
			stored, err := o.Transformer(resource).TransformToStorage(ctx, object.JSON, value.DefaultContext(key))
			if err != nil {
				return fmt.Errorf("encrypting %s: %w", object.Path, err)
			}
			write = clientv3.OpPut(key, string(stored))
		}
		batch, size = append(batch, write), size+len(object.JSON)
		if i+1 == len(objects) || len(batch) == batchSize || size+len(objects[i+1].JSON) > batchBytes {
			if err := o.commit(ctx, seen, batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return nil
}
