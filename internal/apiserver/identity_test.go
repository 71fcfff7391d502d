package apiserver

import (
	"testing"
	"time"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
)

func TestAnyMismatchOfConfigMapAndStoreIsAHold(t *testing.T) {
	ours := installation.State{ID: "i", StoreID: "s"}
	held := installation.State{ID: "i", StoreID: "s", Hold: "moving", HoldReason: "Manual"}
	erased := installation.State{ID: "i", StoreID: "s", Hold: "erased", HoldReason: "StoreReplaced"}
	renamed := func(mark int64, origin store.Origin) store.Identity {
		return store.Identity{InstallationID: "i", StoreID: "new", Mark: store.Mark{Count: mark}, Origin: origin}
	}
	for name, tc := range map[string]struct {
		recorded   installation.State
		stored     store.Identity
		id, reason string
	}{
		"a first install":             {installation.State{}, store.Identity{InstallationID: "new", StoreID: "s", Empty: true}, "new", ""},
		"the etcd that it names":      {ours, store.Identity{InstallationID: "i", StoreID: "s"}, "i", ""},
		"the same, on hold":           {held, store.Identity{InstallationID: "i", StoreID: "s"}, "i", "Manual"},
		"an ID that a restore brings": {ours, store.Identity{InstallationID: "earlier", StoreID: "s"}, "i", ""},
		"an erased etcd":              {ours, store.Identity{InstallationID: "i", StoreID: "new", Empty: true}, "i", "StoreReplaced"},
		"the same during a hold":      {held, store.Identity{InstallationID: "i", StoreID: "new", Empty: true}, "i", "StoreReplaced"},
		"another's etcd":              {ours, store.Identity{InstallationID: "theirs", StoreID: "other"}, "theirs", "StoreReplaced"},
		"a lost ConfigMap":            {installation.State{}, store.Identity{InstallationID: "i", StoreID: "s"}, "i", "ConfigMapMissing"},
		"a member that is up to date": {ours, renamed(7, store.Origin{Predecessor: "s"}), "i", "Recovered"},
		"one that is behind":          {ours, renamed(6, store.Origin{Predecessor: "s"}), "i", "StoreRewound"},
		"one that was incomplete":     {erased, renamed(7, store.Origin{Predecessor: "s"}), "i", "StoreReplaced"},
		"one of an earlier recovery":  {ours, renamed(9, store.Origin{Predecessor: "older"}), "i", "StoreReplaced"},
		"the backup":                  {erased, renamed(0, store.Origin{Predecessor: "s", FromBackup: true, AsOf: time.Unix(1, 0)}), "i", "Recovered"},
	} {
		got := resolveIdentity(&installation.Record{State: tc.recorded, Mark: installation.Mark{Count: 7}}, tc.stored)
		if got.ID != tc.id || got.StoreID != tc.stored.StoreID || got.HoldReason != tc.reason || (got.Hold == "") != (tc.reason == "") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
