// Package backup keeps a backup of all objects in the host cluster, and restores that or a file beneath the registry.
package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage/value"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

const (
	// Backups are a minute apart for each chunk's worth of bytes, within these bounds.
	minInterval, maxInterval = 15 * time.Second, 5 * time.Minute
	saveTimeout              = 2 * time.Minute
	// encryptedLike is the resource whose encryption at rest applies to the backup too.
	encryptedLike = "machines"
)

var behind = metrics.NewGauge(&metrics.GaugeOpts{
	Name: "remuda_store_backup_behind_seconds",
	Help: "For how long the backup in the cluster has lacked a change, or 0 while it lacks none.",
})

func init() { legacyregistry.MustRegister(behind) }

// Backups saves and restores the objects of one etcd.
type Backups struct {
	Objects  store.Objects
	Cluster  corev1client.CoreV1Interface
	Registry *registry.Registry
	Scheme   *runtime.Scheme

	saving sync.Mutex
	// latest is the last backup that this server has seen, and behindSince when it first saw that one lack a change.
	latest      installation.SavedBackup
	behindSince time.Time
	// notBefore keeps a backup that cannot be written from being compressed again and again.
	notBefore time.Time
}

// SaveIfDue takes a backup if an object has changed, and the last one is old enough. While nothing changes, it does
// not even read from the cluster.
func (b *Backups) SaveIfDue(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	return b.save(ctx, func(latest installation.SavedBackup) bool {
		age := time.Since(latest.TakenAt)
		return !b.Objects.Follows() && time.Now().After(b.notBefore) && (age >= interval(latest.Bytes) || age < -maxInterval)
	})
}

// Save takes a backup if an object has changed.
func (b *Backups) Save(ctx context.Context) error {
	return b.save(ctx, func(installation.SavedBackup) bool { return true })
}

func interval(size int) time.Duration {
	return min(max(time.Duration(size)*time.Minute/chunkBytes, minInterval), maxInterval)
}

func covers(backup installation.SavedBackup, stored store.Identity) bool {
	return backup.StoreID == stored.StoreID && backup.Mark >= stored.Mark.Count
}

func (b *Backups) save(ctx context.Context, due func(latest installation.SavedBackup) bool) error {
	b.saving.Lock()
	defer b.saving.Unlock()
	stored, err := b.Objects.Identity(ctx)
	if err != nil || covers(b.latest, stored) {
		return err
	}
	if b.behindSince.IsZero() {
		b.behindSince = time.Now()
	}
	defer func() {
		if behind.Set(time.Since(b.behindSince).Seconds()); covers(b.latest, stored) {
			b.behindSince = time.Time{}
			behind.Set(0)
		}
	}()

	// Each is read after the one before, so the objects are no older than any backup that the write can replace.
	shelf, err := openShelf(ctx, b.Cluster)
	if err != nil {
		return err
	}
	if latest := shelf.latest(); latest.SHA256 != b.latest.SHA256 {
		b.latest, b.behindSince = latest, time.Now()
	}
	if covers(b.latest, stored) || !due(b.latest) {
		return nil
	}
	record, err := installation.Load(ctx, b.Cluster)
	if err != nil {
		return err
	}
	current, err := b.Objects.Identity(ctx)
	if err != nil || b.Objects.Superseded(record) || !mayReplace(b.latest, record, current) {
		return err
	}
	saved, content, err := b.export(ctx, current)
	b.notBefore = saved.TakenAt.Add(interval(saved.Bytes))
	if err != nil || emptier(saved, b.latest) {
		return err
	}
	if saved, err = shelf.put(ctx, saved, content); err == nil {
		b.latest = saved
	}
	return err
}

// mayReplace reports whether an etcd is known to be the installation's, and to lack nothing that the backup has.
func mayReplace(latest installation.SavedBackup, record *installation.Record, stored store.Identity) bool {
	return stored.StoreID != "" && record.StoreID == stored.StoreID && record.ID == stored.InstallationID && stored.Mark.Count >= record.Mark.Count &&
		!record.Incomplete() && record.HoldReason != v1beta1.HoldConfigMapMissing && !covers(latest, stored)
}

// emptier reports whether a backup of a new etcd has no fleet, where the last one has. Releasing a hold too early
// must not cost the only copy.
func emptier(next, latest installation.SavedBackup) bool {
	return next.StoreID != latest.StoreID && next.Objects["Machine"] == 0 && latest.Objects["Machine"] > 0
}

// export returns the objects as a compressed backup file.
func (b *Backups) export(ctx context.Context, stored store.Identity) (installation.SavedBackup, []byte, error) {
	saved := installation.SavedBackup{StoreID: stored.StoreID, Mark: stored.Mark.Count, Summary: installation.Summary{
		TakenAt: time.Now().UTC().Truncate(time.Second), InstallationID: stored.InstallationID, Objects: map[string]int{},
	}}
	namespaces, err := b.namespaces(ctx)
	if err != nil {
		return saved, nil, err
	}
	saved.NamespaceUID = namespaces[v1beta1.SystemNamespace]

	// The objects are compressed as they are read, so a large fleet is never in memory whole. Writes to memory do not fail.
	var compressed bytes.Buffer
	file, separator := gzip.NewWriter(&compressed), ""
	quarantined := []types.UID{}
	_, _ = fmt.Fprintf(file, `{"format":%q,"takenAt":%q,"installationID":%q,"objects":[`, installation.BackupFormat, saved.TakenAt.Format(time.RFC3339), saved.InstallationID)
	if err := b.Objects.Each(ctx, stored, func(object store.Object) error {
		var head struct {
			Kind     string `json:"kind"`
			Metadata struct {
				Namespace   string            `json:"namespace"`
				UID         types.UID         `json:"uid"`
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
		}
		if err := json.Unmarshal(object.JSON, &head); err != nil {
			return fmt.Errorf("%s: %w", object.Path, err)
		}
		saved.Objects[head.Kind]++
		if bound := head.Metadata.Annotations[v1beta1.NamespaceUIDAnnotation]; bound != "" && bound != string(namespaces[head.Metadata.Namespace]) {
			if quarantined = append(quarantined, head.Metadata.UID); head.Kind != installation.RecordKind {
				saved.Quarantined++
			}
		}
		_, _ = file.Write([]byte(separator))
		_, err := file.Write(object.JSON)
		separator = ","
		return err
	}); err != nil {
		return saved, nil, err
	}
	list, err := json.Marshal(quarantined)
	if err != nil {
		return saved, nil, err
	}
	_, _ = fmt.Fprintf(file, `],"quarantined":%s}`, list)
	if err := file.Close(); err != nil {
		return saved, nil, err
	}
	content, err := b.Objects.Transformer(encryptedLike).TransformToStorage(ctx, compressed.Bytes(), value.DefaultContext(installation.BackupName))
	saved.Bytes, saved.SHA256 = len(content), hash(content)
	return saved, content, err
}

func hash(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (b *Backups) namespaces(ctx context.Context) (map[string]types.UID, error) {
	list, err := b.Cluster.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing namespaces: %w", err)
	}
	uids := map[string]types.UID{}
	for _, namespace := range list.Items {
		uids[namespace.Name] = namespace.UID
	}
	return uids, nil
}
