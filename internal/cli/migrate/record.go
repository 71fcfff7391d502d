package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Step is how far a pool's migration has come. Each is recorded before it begins, and can be repeated.
type Step string

// The steps, in their order. Undoing may follow any before Removing.
const (
	Planned  Step = "Planned"
	Adopting Step = "Adopting"
	Pooling  Step = "Pooling"
	Adopted  Step = "Adopted"
	Removing Step = "Removing"
	Done     Step = "Done"
	Undoing  Step = "Undoing"
)

// progress is kept in a ConfigMap while a pool is being moved. All else is read from the marks on the objects.
type progress struct {
	Step Step `json:"step"`
	// Source is the old system, and Cluster the UID of kube-system where that runs.
	Source  string    `json:"source"`
	Cluster types.UID `json:"cluster"`
	// Kind, Namespace, Name and UID are the old pool's.
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Target is the new pool's namespace, and Account is set if the user has named one.
	Target  string `json:"targetNamespace"`
	Account string `json:"account,omitempty"`

	// version is the ConfigMap's, so that two commands cannot take a pool in different directions.
	version string
}

const progressKey = "progress"

func idOf(pool types.UID) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(pool))) }

// objectName is that of the pool's ConfigMap, policy and binding.
func (p *progress) objectName() string { return "remuda-migration-" + idOf(p.UID) }

func (m *Migrator) records(ctx context.Context) (records []progress, _ error) {
	list, err := m.New.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: v1beta1.MigrationLabel})
	if err != nil {
		return nil, err
	}
	for _, stored := range list.Items {
		record := progress{version: stored.ResourceVersion}
		if err := json.Unmarshal([]byte(stored.Data[progressKey]), &record); err != nil {
			return nil, fmt.Errorf("reading the ConfigMap %s: %w", stored.Name, err)
		}
		records = append(records, record)
	}
	return records, nil
}

// Unfinished says at which step each migration stands that has begun.
func (m *Migrator) Unfinished(ctx context.Context) (found []string, _ error) {
	records, err := m.records(ctx)
	for _, record := range records {
		found = append(found, fmt.Sprintf("%s's %s is at the step %s", record.Source, &Pool{progress: record}, record.Step))
	}
	return found, err
}

// advance records a step. A pool that is Planned or Done has no record.
func (m *Migrator) advance(ctx context.Context, p *progress, step Step) error {
	client, next := m.New.Kube.CoreV1().ConfigMaps(v1beta1.SystemNamespace), *p
	next.Step = step
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: p.objectName(), ResourceVersion: p.version, Labels: map[string]string{v1beta1.MigrationLabel: ""}},
		Data:       map[string]string{progressKey: string(encoded)},
	}
	switch {
	case step == Planned || step == Done:
		stored.ResourceVersion, err = "", move.IgnoreNotFound(client.Delete(ctx, stored.Name, metav1.DeleteOptions{}))
	case p.version == "":
		stored, err = client.Create(ctx, stored, metav1.CreateOptions{})
	default:
		stored, err = client.Update(ctx, stored, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("recording the step %s: %w", step, err)
	}
	p.Step, p.version = step, stored.ResourceVersion
	return nil
}
