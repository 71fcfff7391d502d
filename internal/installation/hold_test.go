package installation

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestHoldsOfV010GetTheirReason(t *testing.T) {
	const advice = "; restore a backup if objects are missing, then release the hold (see docs/backup.md)"
	for _, c := range []struct {
		message, reason string
		incomplete      bool
	}{
		{"", "", false},
		{"a restore has started, and not finished", "Restoring", true},
		{"the store is not the one that this installation last used" + advice, "StoreReplaced", true},
		{"the store has objects, but the ConfigMap remuda-installation was missing" + advice, "ConfigMapMissing", false},
		{"the backup of 2026-11-02T03:04:05Z was restored; look at the preview, then release the hold", "Restored", false},
		{"Remuda was uninstalled, and its instances kept", "Uninstalled", false},
		{"the backup of the SAN is running", "Manual", false},
	} {
		state := FromData(map[string]string{"installationID": "i", "storeID": "s", "hold": c.message})
		if state.Hold != c.message || state.HoldReason != c.reason || state.Incomplete() != c.incomplete {
			t.Errorf("%q is read as %+v, want the reason %q", c.message, state, c.reason)
		}
		if migrated := state.Data(); migrated["holdReason"] != c.reason || FromData(migrated) != state {
			t.Errorf("%q is migrated to %v", c.message, migrated)
		}
	}
}

func TestTheReasonOfAHoldDoesNotDependOnItsMessage(t *testing.T) {
	for reason, message := range map[string]string{v1beta1.HoldRestoring: "any wording", v1beta1.HoldManual: MessageRestoring, "OfALaterRelease": "x"} {
		if got := FromData(HoldData(reason, message)).HoldReason; got != reason {
			t.Errorf("%q has the reason %q, want %q", message, got, reason)
		}
	}
}

func TestEditingOnlyTheKeyHoldLeavesNoStaleReason(t *testing.T) {
	for _, c := range []struct{ name, before, edited, want string }{
		{"released", v1beta1.HoldRestoring, "", ""},
		{"replaced by force", v1beta1.HoldStoreReplaced, "accepted as it is", v1beta1.HoldManual},
		{"an older plugin starts a restore", v1beta1.HoldManual, MessageRestoring, v1beta1.HoldRestoring},
	} {
		state := FromData(labels.Merge(HoldData(c.before, "the earlier hold"), labels.Set{HoldKey: c.edited}))
		if state.Hold != c.edited || state.HoldReason != c.want {
			t.Errorf("%s: got %+v, want the reason %q", c.name, state, c.want)
		}
	}
}
