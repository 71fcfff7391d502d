package apiserver

import (
	"testing"

	"github.com/remuda-io/remuda/internal/apiserver/etcd"
	"github.com/remuda-io/remuda/internal/installation"
)

func TestAnyMismatchOfConfigMapAndStoreIsAHold(t *testing.T) {
	ours := installation.State{ID: "i", StoreID: "s"}
	held := installation.State{ID: "i", StoreID: "s", Hold: "moving", HoldReason: "Manual"}
	for name, tc := range map[string]struct {
		recorded   installation.State
		stored     etcd.Identity
		id, reason string
	}{
		"a first install":             {installation.State{}, etcd.Identity{InstallationID: "new", StoreID: "s", Empty: true}, "new", ""},
		"the etcd that it names":      {ours, etcd.Identity{InstallationID: "i", StoreID: "s"}, "i", ""},
		"the same, on hold":           {held, etcd.Identity{InstallationID: "i", StoreID: "s"}, "i", "Manual"},
		"an ID that a restore brings": {ours, etcd.Identity{InstallationID: "earlier", StoreID: "s"}, "i", ""},
		"an erased etcd":              {ours, etcd.Identity{InstallationID: "i", StoreID: "new", Empty: true}, "i", "StoreReplaced"},
		"the same during a hold":      {held, etcd.Identity{InstallationID: "i", StoreID: "new", Empty: true}, "i", "StoreReplaced"},
		"another's etcd":              {ours, etcd.Identity{InstallationID: "theirs", StoreID: "other"}, "theirs", "StoreReplaced"},
		"a lost ConfigMap":            {installation.State{}, etcd.Identity{InstallationID: "i", StoreID: "s"}, "i", "ConfigMapMissing"},
	} {
		got := resolveIdentity(tc.recorded, tc.stored)
		if got.ID != tc.id || got.StoreID != tc.stored.StoreID || got.HoldReason != tc.reason || (got.Hold == "") != (tc.reason == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
