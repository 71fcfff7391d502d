package installation

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Record is all of the ConfigMap at one version. Each change is a compare-and-swap on the whole.
type Record struct {
	State
	Store Store
	Mark  Mark

	client corev1client.ConfigMapInterface
	// read is nil while the ConfigMap is missing.
	read *corev1.ConfigMap
}

// Mark is how far Remuda's etcd has come. One that has not come as far has gone back in time.
type Mark struct {
	// Count rises soon after an object changes, and in etcd before it does here.
	Count int64 `json:"count"`
	// Revision is etcd's at about that time.
	Revision int64 `json:"revision"`
}

// Load reads the ConfigMap live. A missing one gives an empty Record.
func Load(ctx context.Context, cluster corev1client.ConfigMapsGetter) (*Record, error) {
	r := &Record{client: cluster.ConfigMaps(v1beta1.SystemNamespace)}
	configMap, err := r.client.Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.read, r.State = configMap, FromData(configMap.Data)
	if r.Store, err = StoreOf(configMap); err != nil {
		return nil, err
	}
	return r, decodeEntry(configMap, markKey, &r.Mark)
}

// StoreOf returns what a ConfigMap records of the embedded etcd.
func StoreOf(configMap *corev1.ConfigMap) (store Store, err error) {
	err = decodeEntry(configMap, storeKey, &store)
	return store, err
}

func decodeEntry(configMap *corev1.ConfigMap, key string, into any) error {
	if configMap.Data[key] == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(configMap.Data[key]), into); err != nil {
		return fmt.Errorf("the key %s of the ConfigMap %s/%s: %w", key, configMap.Namespace, configMap.Name, err)
	}
	return nil
}

// Save writes the Record if it has changed. It ends in a conflict if the ConfigMap has changed too.
func (r *Record) Save(ctx context.Context) error {
	entries := r.Data()
	for key, value := range map[string]any{storeKey: r.Store, markKey: r.Mark} {
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if entries[key] = string(text); reflect.ValueOf(value).IsZero() {
			entries[key] = ""
		}
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMapName}}
	if r.read != nil {
		configMap = r.read.DeepCopy()
	}
	changed := false
	for key, value := range entries {
		changed = changed || configMap.Data[key] != value
	}
	if !changed {
		return nil
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	maps.Copy(configMap.Data, entries)

	var err error
	if r.read == nil {
		configMap, err = r.client.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		configMap, err = r.client.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(corev1.Resource("configmaps"), ConfigMapName, err)
	} else if err != nil {
		return err
	}
	r.read = configMap
	return nil
}

// Update applies a change to the latest Record, again if someone else writes first.
func Update(ctx context.Context, cluster corev1client.ConfigMapsGetter, change func(*Record) error) error {
	backoff := retry.DefaultRetry
	backoff.Steps, backoff.Jitter = 20, 5
	return retry.RetryOnConflict(backoff, func() error {
		r, err := Load(ctx, cluster)
		if err != nil {
			return err
		}
		if err := change(r); err != nil {
			return err
		}
		return r.Save(ctx)
	})
}
