package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
	fc "github.com/remuda-io/remuda/test/fakecluster"
	"github.com/remuda-io/remuda/test/testenv"
)

func entryOf(object fc.Object) entry {
	kind := reflect.TypeOf(object).Elem().Name()
	return entry{Object: object, kind: kind, path: kind + "/" + object.GetName()}
}

func TestWhatARestoreDoesWithEachObject(t *testing.T) {
	const deleting, provisioned = `deletionTimestamp: "2000-01-01T00:00:00Z"`, `provisionedAt: "2000-01-01T00:00:00Z"`
	machine := func(metadata, spec, status string) fc.Object {
		return fc.Make[v1beta1.Machine]("a/m", "metadata: {%s}, spec: {%s}, status: {%s}", metadata, spec, status)
	}
	set := func(metadata string) fc.Object {
		return fc.Make[v1beta1.MachineSet]("a/set", "metadata: {%s}", metadata)
	}
	running, owned := machine("", "key: k", provisioned), machine(fc.OwnedBy("MachineSet", "set"), "key: k", provisioned)
	newer := fc.Make[v1beta1.Machine]("a/newer", "metadata: {ownerReferences: [{uid: new}]}")
	for name, tc := range map[string]struct {
		saved, live []fc.Object
		newer       bool
		// want has the outcomes, and the deletes. writes is part of what is written, and never is not.
		want, writes, never string
	}{
		"a pool comes after its Machine, with its UID": {saved: []fc.Object{set(""), owned}, want: "Machine Restored,MachineSet Restored,", writes: `"uid":"uid-set"`},
		"a pending deletion":                           {saved: []fc.Object{machine(deleting, "", "")}, want: "Machine Restored,", writes: "deletionTimestamp"},
		"a survivor":                                   {saved: []fc.Object{running}, live: []fc.Object{running}, want: "Machine Kept,"},
		"one in an etcd that is older than the file":   {saved: []fc.Object{running}, live: []fc.Object{running}, newer: true, want: "Machine Restored,"},
		"one that is back with its key":                {saved: []fc.Object{running}, live: []fc.Object{machine("uid: new", "key: k", provisioned)}, want: "Machine Kept,"},
		"a namesake without an instance":               {saved: []fc.Object{running}, live: []fc.Object{machine("uid: new", "key: other", "")}, want: "Machine Restored,delete", writes: `"key":"k"`},
		"a namesake with an instance":                  {saved: []fc.Object{running}, live: []fc.Object{machine("uid: new", "key: other", provisioned)}, newer: true, want: "Machine Skipped,"},
		"a namesake that adopts another":               {saved: []fc.Object{running}, live: []fc.Object{machine("uid: new", "providerID: other", "")}, want: "Machine Skipped,"},
		"a set that GitOps applied again":              {saved: []fc.Object{set("")}, live: []fc.Object{set("uid: new")}, want: "MachineSet Restored,delete", writes: "uid-set"},
		"one that has Machines of its own":             {saved: []fc.Object{set(""), owned}, live: []fc.Object{set("uid: new"), newer}, want: "Machine Restored,MachineSet Restored,", never: "uid-set"},
		"a deletion does not pass to a namesake":       {saved: []fc.Object{set(deleting)}, live: []fc.Object{set("uid: new"), newer}, want: "MachineSet Skipped,"},
	} {
		var saved []entry
		for _, object := range tc.saved {
			saved = append(saved, entryOf(object))
		}
		live := map[string]entry{}
		for _, object := range tc.live {
			live[entryOf(object).path] = entryOf(object)
		}
		p, got, written := planRestore(saved, live, tc.newer), "", ""
		for _, result := range p.results {
			got += result.Kind + " " + string(result.Outcome) + ","
		}
		puts, err := p.encode()
		for _, put := range puts {
			written += string(put.JSON)
		}
		got += strings.Repeat("delete", len(p.deletes))
		if err != nil || got != tc.want || len(puts) != strings.Count(got, "Restored") || !strings.Contains(written, tc.writes) || (tc.never != "" && strings.Contains(written, tc.never)) {
			t.Errorf("%s: got %q, %v, and the writes %s", name, got, err, written)
		}
	}
}

func TestObjectsAreBoundToTheirNamespacesUnlessQuarantined(t *testing.T) {
	in := func(name string) entry {
		return entryOf(fc.Make[v1beta1.Machine](name, "metadata: {annotations: {machine.remuda.io/namespace-uid: earlier}}"))
	}
	saved := []entry{in("a/bound"), in("a/left"), in("b/missing")}
	missing := bind(saved, []types.UID{"uid-left"}, map[string]types.UID{"a": "now"})
	for i, want := range []string{"now", "earlier", "earlier"} {
		if got := saved[i].GetAnnotations()[v1beta1.NamespaceUIDAnnotation]; got != want || !slices.Equal(missing, []string{"b"}) {
			t.Errorf("%s is bound to %s, and %v are missing", saved[i].GetName(), got, missing)
		}
	}
}

func put(c *fc.Cluster, fill string) error {
	content := bytes.Repeat([]byte(fill), 2*chunkBytes+1)
	s, err := openShelf(c.T.Context(), c.Kube.CoreV1())
	if err == nil {
		_, err = s.put(c.T.Context(), installation.SavedBackup{Bytes: len(content), SHA256: hash(content)}, content)
	}
	return err
}

func latest(c *fc.Cluster) string {
	s, err := openShelf(c.T.Context(), c.Kube.CoreV1())
	c.Must(err)
	content, err := s.get(c.T.Context(), s.latest())
	c.Must(err)
	return string(content[:1])
}

// Each request of a writer is in turn the one at which it dies, or before which another writer overtakes it.
func TestTheLatestBackupIsWholeWhereverAWriterStops(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		for step, reached := 0, true; reached; step++ {
			c := fc.New(t)
			c.Must(errors.Join(put(c, "0"), put(c, "1")))
			// The other writer has a client of its own, since a fake serves one request at a time.
			other := fc.New(t)
			other.Kube.ReactionChain = slices.Clone(c.Kube.ReactionChain)
			requests, want := 0, "1"
			c.Kube.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				if requests++; requests != step+1 {
					return false, nil, nil
				}
				if overtaken {
					c.Must(put(other, "3"))
					want = "3"
				}
				return !overtaken, nil, errors.New("it dies")
			})
			if err := put(c, "2"); err == nil {
				if want = "2"; overtaken && step > 0 && requests > step {
					t.Errorf("a writer finished although it was overtaken at its request %d", step)
				}
			}
			if reached = requests > step; latest(other) != want {
				t.Errorf("after request %d, the latest backup is %s, want %s", step, latest(other), want)
			}
		}
	}
}

func TestNoBackupIsReplacedFromAnEmptyOrOlderEtcd(t *testing.T) {
	backup := installation.SavedBackup{StoreID: "s", Mark: 5, Summary: installation.Summary{Objects: map[string]int{"Machine": 3}}}
	for name, tc := range map[string]struct {
		storeID, hold string
		mark          int64
		want          bool
	}{
		"a change":            {"s", "", 7, true},
		"during a plain hold": {"s", v1beta1.HoldManual, 7, true},
		"behind the mark":     {"s", "", 6, false},
		"not on record":       {"other", "", 7, false},
		"erased":              {"s", v1beta1.HoldStoreReplaced, 7, false},
		"rewound":             {"s", v1beta1.HoldStoreRewound, 7, false},
		"half restored":       {"s", v1beta1.HoldRestoring, 7, false},
		"without a ConfigMap": {"s", v1beta1.HoldConfigMapMissing, 7, false},
	} {
		record := &installation.Record{State: installation.State{ID: "i", StoreID: "s", HoldReason: tc.hold}, Mark: installation.Mark{Count: 7}}
		if got := mayReplace(backup, record, store.Identity{InstallationID: "i", StoreID: tc.storeID, Mark: store.Mark{Count: tc.mark}}); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if !emptier(installation.SavedBackup{StoreID: "new"}, backup) || emptier(installation.SavedBackup{StoreID: "s"}, backup) {
		t.Error("only a new etcd without Machines has to leave the backup alone")
	}
	if small, large := interval(1000), interval(3*chunkBytes); small != 15*time.Second || large != 3*time.Minute || interval(maxChunks*chunkBytes) != 5*time.Minute {
		t.Errorf("the intervals are %v and %v", small, large)
	}
}

func FuzzRestore(f *testing.F) {
	scheme, err := registry.NewScheme()
	if err != nil {
		f.Fatal(err)
	}
	b := &Backups{Scheme: scheme, Registry: registry.New(registry.Options{Scheme: scheme})}
	decoder, _ := runtime.SerializerInfoForMediaType(registry.NewSerializer(scheme).SupportedMediaTypes(), runtime.ContentTypeJSON)
	f.Add([]byte(`{"format": "backup.remuda.io/v1", "installationID": "abc", "objects": [
		{"apiVersion": "machine.remuda.io/v1beta1", "kind": "MachineSet", "metadata": {"namespace": "a", "name": "s", "uid": "1"}, "spec": {"replicas": 1}},
		{"apiVersion": "machine.remuda.io/v1beta1", "kind": "Machine", "spec": {"key": "k", "provider": {"vsphere": {"memory": "1Gi"}}},
		 "metadata": {"namespace": "a", "name": "m", "ownerReferences": [{"kind": "MachineSet", "name": "s", "uid": "1", "controller": true}]}}]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		defer testenv.Watchdog()()
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		if _, err := writer.Write(file); errors.Join(err, writer.Close()) != nil {
			t.Fatal(err)
		}
		if _, saved, err := b.read(&compressed, decoder.StrictSerializer); err == nil {
			if objects, err := planRestore(saved, map[string]entry{}, false).encode(); err != nil || len(objects) > len(saved) {
				t.Errorf("%d objects are restored from %d: %v", len(objects), len(saved), err)
			}
		}
	})
}
