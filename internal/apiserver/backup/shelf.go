package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// chunkBytes fits in a Secret.
	chunkBytes = 1000 << 10
	// maxChunks is how many Secrets of a slot the API server's Role names. It can read no other Secret.
	maxChunks = 16

	chunkKey, writerKey = "chunk", "writer"
)

var errDamaged = errors.New("it is damaged")

// shelf is the backups in the cluster, at one version of their manifest. They take turns in two slots.
type shelf struct {
	installation.Manifest
	configMap  *corev1.ConfigMap
	configMaps corev1client.ConfigMapInterface
	secrets    corev1client.SecretInterface
}

func openShelf(ctx context.Context, cluster corev1client.CoreV1Interface) (s *shelf, err error) {
	s = &shelf{configMaps: cluster.ConfigMaps(v1beta1.SystemNamespace), secrets: cluster.Secrets(v1beta1.SystemNamespace)}
	s.Manifest, s.configMap, err = installation.LoadManifest(ctx, cluster)
	return s, err
}

func (s *shelf) latest() installation.SavedBackup {
	if len(s.Backups) == 0 {
		return installation.SavedBackup{}
	}
	return s.Backups[0]
}

func chunkName(slot string, index int) string {
	return fmt.Sprintf("%s-%s%d", installation.BackupName, slot, index)
}

// put writes a backup beside the latest, and then names it in the manifest.
//
// It reads the slot's Secrets, claims the manifest, and writes each only at the version that it has read. So of two
// writers the earlier cannot finish, and cannot touch a Secret that the later has written.
func (s *shelf) put(ctx context.Context, backup installation.SavedBackup, content []byte) (installation.SavedBackup, error) {
	chunks := slices.Collect(slices.Chunk(content, chunkBytes))
	if len(chunks) > maxChunks {
		return backup, fmt.Errorf("the backup has %d bytes, and at most %d fit in the cluster; use kubectl remuda backup", len(content), maxChunks*chunkBytes)
	}
	if backup.Slot = "a"; s.latest().Slot == "a" {
		backup.Slot = "b"
	}
	secrets := make([]*corev1.Secret, len(chunks))
	for i := range chunks {
		var err error
		if secrets[i], err = s.secrets.Get(ctx, chunkName(backup.Slot, i), metav1.GetOptions{}); apierrors.IsNotFound(err) {
			secrets[i] = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: chunkName(backup.Slot, i)}}
		} else if err != nil {
			return backup, err
		}
	}

	s.Writer, s.Backups = installation.NewID(), s.Backups[:min(1, len(s.Backups))]
	if err := s.saveManifest(ctx); err != nil {
		return backup, err
	}
	for i, secret := range secrets {
		// The writer's name gives the Secret a new version, even if its chunk is the same.
		secret.Data = map[string][]byte{chunkKey: chunks[i], writerKey: []byte(s.Writer)}
		if _, err := write(ctx, s.secrets, secret); err != nil {
			return backup, err
		}
	}
	s.Backups = slices.Insert(s.Backups, 0, backup)
	return backup, s.saveManifest(ctx)
}

func (s *shelf) saveManifest(ctx context.Context) error {
	text, err := json.Marshal(s.Manifest)
	if err != nil {
		return err
	}
	s.configMap.Data = map[string]string{installation.ManifestKey: string(text)}
	s.configMap, err = write(ctx, s.configMaps, s.configMap)
	return err
}

type writer[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

// write ends in a conflict if the object is not as it was read, be that missing.
func write[T metav1.Object](ctx context.Context, client writer[T], object T) (T, error) {
	if object.GetResourceVersion() != "" {
		return client.Update(ctx, object, metav1.UpdateOptions{})
	}
	created, err := client.Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = apierrors.NewConflict(corev1.Resource("backups"), object.GetName(), err)
	}
	return created, err
}

// get returns a backup's content, or errDamaged.
func (s *shelf) get(ctx context.Context, backup installation.SavedBackup) ([]byte, error) {
	var content []byte
	for i := 0; i*chunkBytes < backup.Bytes && i < maxChunks; i++ {
		secret, err := s.secrets.Get(ctx, chunkName(backup.Slot, i), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("%w: %w", errDamaged, err)
		} else if err != nil {
			return nil, err
		}
		content = append(content, secret.Data[chunkKey]...)
	}
	if hash(content) != backup.SHA256 {
		return nil, fmt.Errorf("%w: its Secrets do not have the hash in its manifest", errDamaged)
	}
	return content, nil
}
