// Package installation reads the installation's identity and its hold switch. They live in a
// ConfigMap of the host cluster, because Remuda's own store is the thing that may be lost.
package installation

import (
	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The ConfigMap, in remuda-system, and its keys. They are a stored format.
const (
	ConfigMapName = "remuda-installation"
	IDKey         = "installationID"
	StoreIDKey    = "storeID"
	HoldKey       = "hold"
)

// HoldOtherStore begins the hold that the API server sets when it finds its store erased or replaced.
const HoldOtherStore = "the store is not the one that this installation last used"

// RestoreManager is the field manager under which a restore writes. Admission knows a restore by it,
// together with the hold and the adopt verb.
const RestoreManager = "remuda-restore"

// State is the content of the ConfigMap.
type State struct {
	// ID tags every instance. It is empty while the ConfigMap is missing.
	ID      string
	StoreID string
	// Hold is why nothing may be created or destroyed, or "" if work may go on.
	Hold string
}

// FromConfigMap reads a State. A ConfigMap that is nil or has no ID is a hold.
func FromConfigMap(configMap *corev1.ConfigMap) State {
	if configMap == nil || configMap.Data[IDKey] == "" {
		return State{Hold: "the ConfigMap " + v1beta1.SystemNamespace + "/" + ConfigMapName + " is missing, or has no " + IDKey}
	}
	return State{ID: configMap.Data[IDKey], StoreID: configMap.Data[StoreIDKey], Hold: configMap.Data[HoldKey]}
}

// FromLister reads the State from a cache.
func FromLister(lister corelisters.ConfigMapLister) State {
	configMap, _ := lister.ConfigMaps(v1beta1.SystemNamespace).Get(ConfigMapName) // a lister's only error is "not found"
	return FromConfigMap(configMap)
}
