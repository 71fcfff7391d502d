package installation

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The messages of the holds that Remuda sets. They are a stored format: a hold that has no reason of its own
// is recognised by how its message begins, and v0.1.0's plugin knows no other way.
const (
	MessageRestoring        = "a restore has started, and not finished"
	MessageRestored         = "the backup of "
	MessageStoreReplaced    = "the store is not the one that this installation last used"
	MessageConfigMapMissing = "the store has objects, but the ConfigMap " + ConfigMapName + " was missing"
	MessageUninstalled      = "Remuda was uninstalled, and its instances kept"
	// MessageRewound begins like MessageStoreReplaced, so that no release takes a backup during this hold.
	MessageRewound   = MessageStoreReplaced + ": it went back in time; if a backup is newer, restore that, and then release the hold (see docs/backup.md)"
	MessageRecovered = "Remuda's etcd was recovered, and may lack the latest changes; look at the preview, then release the hold"
)

// HoldData returns the ConfigMap's entries for a hold. An empty message releases it.
func HoldData(reason, message string) map[string]string {
	if message == "" {
		return map[string]string{HoldKey: "", HoldReasonKey: "", HoldDigestKey: ""}
	}
	return map[string]string{HoldKey: message, HoldReasonKey: reason, HoldDigestKey: digest(message)}
}

// holdReason trusts the stored reason only beside the message with which it was written. Someone who edits
// the key hold alone leaves the previous hold's reason behind.
func holdReason(data map[string]string) string {
	switch message := data[HoldKey]; {
	case message == "":
		return ""
	case data[HoldReasonKey] != "" && data[HoldDigestKey] == digest(message):
		return data[HoldReasonKey]
	case message == MessageRestoring:
		return v1beta1.HoldRestoring
	case strings.HasPrefix(message, MessageStoreReplaced):
		return v1beta1.HoldStoreReplaced
	case strings.HasPrefix(message, MessageConfigMapMissing):
		return v1beta1.HoldConfigMapMissing
	case strings.HasPrefix(message, MessageRestored) && strings.Contains(message, " was restored;"):
		return v1beta1.HoldRestored
	case message == MessageUninstalled:
		return v1beta1.HoldUninstalled
	default:
		return v1beta1.HoldManual
	}
}

func digest(message string) string {
	sum := sha256.Sum256([]byte(message))
	return hex.EncodeToString(sum[:8])
}

// Incomplete reports whether the hold says that Remuda's etcd may lack objects.
func (s State) Incomplete() bool {
	return s.HoldReason == v1beta1.HoldRestoring || s.HoldReason == v1beta1.HoldStoreReplaced || s.HoldReason == v1beta1.HoldStoreRewound
}
