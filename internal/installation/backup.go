package installation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const (
	// BackupFormat names the layout of a backup. A change that older releases would misread needs a new one.
	BackupFormat = "backup.remuda.io/v1"
	// MaxBackupBytes bounds a backup, in UTF-8 and without compression.
	MaxBackupBytes = 1 << 30
	// RestoreResource is where the API server takes a compressed backup, in a POST.
	RestoreResource = "restores"

	// BackupName is that of the ConfigMap which describes the backups in the cluster, and begins those of their Secrets.
	BackupName = "remuda-backup"
	// ManifestKey is the key of the Manifest in that ConfigMap.
	ManifestKey = "manifest"
)

// RecordKind outlives its namespace as a matter of course. A backup lists such a record as quarantined, so that it
// does not pass to a new tenant, and no summary counts it so.
const RecordKind = "MachineRecord"

// Backup is all objects as of one instant. They stay as text, so that a plugin older than the server loses no field.
type Backup struct {
	Format         string            `json:"format"`
	TakenAt        time.Time         `json:"takenAt"`
	InstallationID string            `json:"installationID"`
	Objects        []json.RawMessage `json:"objects"`
	// Quarantined are the objects that had outlived their namespaces.
	Quarantined []types.UID `json:"quarantined,omitempty"`
}

// ReadBackup reads a backup in UTF-8, or in whatever encoding its byte-order mark names.
func ReadBackup(r io.Reader) (*Backup, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxBackupBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > MaxBackupBytes {
		return nil, fmt.Errorf("a backup may have at most %d bytes", MaxBackupBytes)
	}
	var backup Backup
	switch err := json.Unmarshal(content, &backup); {
	case err != nil:
		return nil, fmt.Errorf("this is not a whole Remuda backup: %w", err)
	case backup.Format != BackupFormat:
		return nil, fmt.Errorf("the file's format is %q, and this release reads %q", backup.Format, BackupFormat)
	case backup.InstallationID == "":
		return nil, errors.New("the file has no installationID")
	}
	return &backup, nil
}

// Summary describes a backup.
type Summary struct {
	TakenAt        time.Time `json:"takenAt"`
	InstallationID string    `json:"installationID"`
	// Objects counts them by kind.
	Objects map[string]int `json:"objects"`
	// Quarantined counts those that had outlived their namespaces.
	Quarantined int `json:"quarantined,omitempty"`
}

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefTo names an object of a kind.
func RefTo(kind string, object metav1.Object) Ref {
	return Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Outcome is what a restore did with an object.
type Outcome string

const (
	// Restored objects are as in the backup.
	Restored Outcome = "Restored"
	// Kept objects had survived, and are newer than the backup.
	Kept Outcome = "Kept"
	// Skipped objects are not brought back.
	Skipped Outcome = "Skipped"
)

// Result is what became of one object.
type Result struct {
	Ref
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// RestoreReport describes a restore.
type RestoreReport struct {
	Summary
	Results []Result `json:"results"`
}

// Manifest describes the backups in the cluster. It is a stored format.
type Manifest struct {
	// Backups has the latest first. The next one takes the slot of the other.
	Backups []SavedBackup `json:"backups,omitempty"`
	// Writer names the last attempt to write one.
	Writer string `json:"writer,omitempty"`
}

// SavedBackup is a Backup in the cluster: compressed, and cut into the Secrets of a slot.
type SavedBackup struct {
	Summary
	StoreID string `json:"storeID"`
	Mark    int64  `json:"mark"`
	// NamespaceUID is that of Remuda's own namespace. A tool that restores a cluster object by object changes it.
	NamespaceUID types.UID `json:"namespaceUID"`
	Slot         string    `json:"slot"`
	Bytes        int       `json:"bytes"`
	SHA256       string    `json:"sha256"`
}

// LoadManifest also returns the ConfigMap that contains it. That has no resourceVersion if there is none yet.
func LoadManifest(ctx context.Context, cluster corev1client.ConfigMapsGetter) (manifest Manifest, configMap *corev1.ConfigMap, err error) {
	configMap, err = cluster.ConfigMaps(v1beta1.SystemNamespace).Get(ctx, BackupName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return manifest, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: BackupName}}, nil
	} else if err != nil {
		return manifest, nil, err
	}
	err = decodeEntry(configMap, ManifestKey, &manifest)
	return manifest, configMap, err
}
