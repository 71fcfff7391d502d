// Package installation contains what Remuda keeps in the host cluster, because its own etcd is the thing that may be
// lost: the installation's identity, the hold switch, the members of that etcd, and the formats of its backups.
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
	// HoldKey is the switch: there is a hold while it has a message.
	HoldKey       = "hold"
	HoldReasonKey = "holdReason"
	// HoldDigestKey ties the reason to the message with which it was written.
	HoldDigestKey = "holdDigest"
	storeKey      = "store"
	markKey       = "mark"
)

// State is the content of the ConfigMap.
type State struct {
	// ID tags every instance. It is empty while the ConfigMap is missing.
	ID      string
	StoreID string
	// Hold is why nothing may be created or destroyed, or "" if work may continue.
	Hold string
	// HoldReason is one of v1beta1's reasons of a hold, or "" if there is no hold.
	HoldReason string
}

// FromConfigMap reads a State. A ConfigMap that is nil or has no ID is a hold.
func FromConfigMap(configMap *corev1.ConfigMap) State {
	if configMap == nil || configMap.Data[IDKey] == "" {
		return State{Hold: "the ConfigMap " + v1beta1.SystemNamespace + "/" + ConfigMapName + " is missing, or has no " + IDKey, HoldReason: v1beta1.HoldConfigMapMissing}
	}
	return FromData(configMap.Data)
}

// FromData reads the ConfigMap's entries as they are, also if there is no ID.
func FromData(data map[string]string) State {
	return State{ID: data[IDKey], StoreID: data[StoreIDKey], Hold: data[HoldKey], HoldReason: holdReason(data)}
}

// Data returns the ConfigMap's entries.
func (s State) Data() map[string]string {
	data := HoldData(s.HoldReason, s.Hold)
	data[IDKey], data[StoreIDKey] = s.ID, s.StoreID
	return data
}

// FromLister reads the State from a cache.
func FromLister(lister corelisters.ConfigMapLister) State {
	configMap, _ := lister.ConfigMaps(v1beta1.SystemNamespace).Get(ConfigMapName) // a lister's only error is "not found"
	return FromConfigMap(configMap)
}
