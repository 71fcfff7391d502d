package apiserver

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/apiserver/etcd"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// identityController keeps the installation's ConfigMap and Remuda's etcd consistent.
type identityController struct {
	store      *etcd.Store
	configMaps corev1client.ConfigMapInterface
}

func (c *identityController) reconcile(ctx context.Context) error {
	configMap, err := c.configMaps.Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: installation.ConfigMapName}}
	} else if err != nil {
		return err
	}
	recorded := installation.FromData(configMap.Data)
	stored, err := c.store.Identity(ctx, recorded.ID)
	if err != nil {
		return err
	}
	wanted := resolveIdentity(recorded, stored)
	if wanted.ID != stored.InstallationID {
		if err := c.store.SetInstallationID(ctx, stored, wanted.ID); err != nil {
			return err
		}
	}
	// This also gives a reason to a hold that was written without one.
	data := wanted.Data()
	if !differs(configMap.Data, data) {
		return nil
	}
	configMap.Data = labels.Merge(configMap.Data, data)
	if missing {
		_, err = c.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = c.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if err == nil {
		klog.InfoS("Recorded the installation's identity", "installationID", wanted.ID, "storeID", wanted.StoreID, "hold", wanted.Hold)
	}
	return err
}

// differs treats a missing entry as an empty one.
func differs(stored, wanted map[string]string) bool {
	for key, value := range wanted {
		if stored[key] != value {
			return true
		}
	}
	return false
}

// resolveIdentity returns what the ConfigMap should say. It records a new etcd's store ID together with the
// hold, so that lifting the hold is all it takes to accept that etcd.
func resolveIdentity(recorded installation.State, stored etcd.Identity) installation.State {
	resolved := installation.State{ID: stored.InstallationID, StoreID: stored.StoreID, Hold: recorded.Hold, HoldReason: recorded.HoldReason}
	const resolution = "; restore a backup if objects are missing, then release the hold (see docs/backup.md)"
	switch {
	case recorded.ID != "" && recorded.StoreID == stored.StoreID:
		// A restore brings the ID that tags its instances, and Remuda's etcd takes it over.
		return recorded
	case recorded.ID != "":
		resolved.HoldReason, resolved.Hold = v1beta1.HoldStoreReplaced, installation.MessageStoreReplaced+resolution
	case !stored.Empty:
		resolved.HoldReason, resolved.Hold = v1beta1.HoldConfigMapMissing, installation.MessageConfigMapMissing+resolution
	}
	return resolved
}
