package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestARestoreBringsObjectsBackBeforeTheirOwners(t *testing.T) {
	saved := set("generation: 5, "+inDeployment, 1)
	saved.Status.ObservedGeneration, saved.Status.PendingRemovals = 5, []v1beta1.PendingRemoval{{Machine: "m", UID: "uid-m"}}
	saved.Status.Conditions = []metav1.Condition{{Type: "Blocked", ObservedGeneration: 4}}
	content := newRig(t, deployment("", ""), saved, fc.Make[v1beta1.MachineClass]("class", ""), fc.Make[v1beta1.CloudAccount]("lab", "metadata: {%s}", deleting),
		machine("m", deleting+", finalizers: [example.com/kept, foregroundDeletion], annotations: {machine.remuda.io/namespace-uid: uid-a}, "+inSet, provisioned),
	).backup()

	r := newRig(t)
	r.Put(fc.Make[corev1.ConfigMap]("remuda-system/remuda-installation", "data: {installationID: fresh}"))
	r.store.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		if id, hold := r.state(); id != "ours" || hold == "" {
			t.Errorf("an object is written while the installation is %q, and the hold %q", id, hold)
		}
		return false, nil, nil
	})
	_, err := r.restore(content)
	r.Must(err)
	creates := slices.DeleteFunc(fc.Writes(&r.store.Fake), func(write string) bool { return !strings.HasPrefix(write, "create") })
	if want := []string{"create cloudaccounts lab", "create machineclasses class", "create machines m", "create machinesets set", "create machinedeployments d"}; !slices.Equal(creates, want) {
		t.Errorf("the order is %q", creates)
	}

	var m v1beta1.Machine
	r.read("machines", "m", &m)
	if m.Spec.Key != "m" || m.Status.ProvisionedAt == nil || m.Labels["pool"] != "p" || len(m.OwnerReferences) > 0 || !slices.Equal(m.Finalizers, []string{"example.com/kept"}) ||
		len(m.Annotations) != 1 || m.Annotations["machine.remuda.io/delete-machine"] == "" {
		t.Errorf("the Machine is %+v", m)
	}
	var restored v1beta1.MachineSet
	r.read("machinesets", "set", &restored)
	if status := restored.Status; status.PendingRemovals[0].UID != m.UID || m.UID == "uid-m" || status.ObservedGeneration != restored.Generation || status.Conditions[0].ObservedGeneration != 0 {
		t.Errorf("the set's status is %+v, and the Machine's UID %s", status, m.UID)
	}
	if _, hold := r.state(); !strings.Contains(hold, "was restored") {
		t.Errorf("the hold is %q", hold)
	}
}

func TestWhatARestoreDoesWithEachObject(t *testing.T) {
	namesake := func(spec, status string) fc.Object {
		return fc.Make[v1beta1.Machine]("a/m", "metadata: {uid: new}, spec: {%s}, status: {%s}", spec, status)
	}
	running, builtIn := machine("m", "", provisioned), v1beta1.BuiltInProfile("ubuntu")
	builtIn.SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind("OperatingSystemProfile"))
	for name, tc := range map[string]struct {
		saved, live fc.Object
		want        Outcome
	}{
		"a lost Machine":                   {running, nil, Restored},
		"a Machine that survived":          {running, running, Kept},
		"one that is back with its key":    {running, namesake("key: m", provisioned), Kept},
		"a namesake without an instance":   {running, namesake("key: other", ""), Restored},
		"a namesake with an instance":      {running, namesake("key: other", provisioned), Failed},
		"a namesake whose create is sent":  {running, namesake("key: other", `createRequestedAt: "2000-01-01T00:00:00Z"`), Failed},
		"a namesake that adopts another":   {running, namesake("key: other, providerID: other", ""), Failed},
		"a copy":                           {machine("m", "", conflict), nil, Skipped},
		"a quarantined Machine":            {machine("m", "annotations: {machine.remuda.io/namespace-uid: earlier}", provisioned), nil, Skipped},
		"a set that survived and is newer": {set("", 1), set("", 9), Kept},
		"a set that GitOps applied again":  {set("", 1), set("uid: new", 9), Restored},
		"a set that was being deleted":     {set(deleting, 1), nil, Skipped},
		"a built-in profile":               {builtIn, nil, Skipped},
		"an own profile of such a name":    {fc.Make[v1beta1.OperatingSystemProfile]("debian", "spec: {extends: ubuntu}"), nil, Restored},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, slices.DeleteFunc([]fc.Object{tc.live}, func(live fc.Object) bool { return live == nil })...)
			report, err := r.restore(newRig(t, tc.saved).backup())
			if len(report.Results) != 1 || report.Results[0].Outcome != tc.want || (err != nil) != (tc.want == Failed) {
				t.Fatalf("got %#v, %v, want %s", report.Results, err, tc.want)
			}
			if writes := fc.Writes(&r.store.Fake); (len(writes) > 0) != (tc.want == Restored) {
				t.Errorf("the writes are %q", writes)
			}
			if tc.want == Restored {
				before, after := newRig(t, tc.saved).backup(), r.backup()
				if spec := regexp.MustCompile(`(?s)"spec": \{.*?\n   \}`); !bytes.Equal(spec.Find(before), spec.Find(after)) || spec.Find(after) == nil {
					t.Errorf("%s has become %s", before, after)
				}
			}
		})
	}
}

func TestAFailedRestoreBlocksBackupsAndReleaseUntilItIsRunAgain(t *testing.T) {
	content, r, down := newRig(t, machine("m", "", provisioned), set("", 1)).backup(), newRig(t), true
	r.store.PrependReactor("update", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
		return down, nil, errors.New("the connection broke")
	})
	report, err := r.restore(content)
	if fc.WantError(t, err, "Machine a/m: the connection broke"); report.Results[1].Outcome != Restored {
		t.Errorf("it did not continue: %+v", report.Results)
	}
	_, err = r.client.Backup(t.Context(), io.Discard)
	fc.WantError(t, err, "may lack objects")
	fc.WantError(t, r.client.Release(t.Context()), "did not finish")

	down = false
	_, err = r.restore(content)
	r.Must(err)
	var m v1beta1.Machine
	if r.read("machines", "m", &m); m.Status.ProvisionedAt == nil || len(m.Annotations) > 0 {
		t.Errorf("the Machine is %+v", m)
	}
	r.Must(r.client.Release(t.Context()))
	if id, hold := r.state(); id != "ours" || hold != "" {
		t.Errorf("the installation is %q, and the hold %q", id, hold)
	}
}

func TestABadFileChangesNothing(t *testing.T) {
	good := string(newRig(t, machine("m", "", provisioned)).backup())
	for name, tc := range map[string]struct{ content, wantErr string }{
		"empty":                {"", "not a whole Remuda backup"},
		"cut short":            {good[:len(good)/2], "not a whole Remuda backup"},
		"written twice":        {good + good, "not a whole Remuda backup"},
		"a later format":       {strings.Replace(good, "backup.remuda.io/v1", "backup.remuda.io/v9", 1), `format is "backup.remuda.io/v9"`},
		"no installation":      {strings.Replace(good, `"ours"`, `""`, 1), "no installationID"},
		"another API's object": {strings.Replace(good, "machine.remuda.io/v1beta1", "v1", 1), "objects[0]"},
		"an unknown kind":      {strings.Replace(good, `"Machine"`, `"Saddle"`, 1), "does not know the kind Saddle"},
		"another installation": {strings.Replace(good, `"ours"`, `"theirs"`, 1), "has instances of its own"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, machine("own", "", provisioned))
			_, err := r.restore([]byte(tc.content))
			fc.WantError(t, err, tc.wantErr)
			if writes := append(r.Writes(), fc.Writes(&r.store.Fake)...); len(writes) > 0 {
				t.Errorf("the writes are %q", writes)
			}
		})
	}
}

func TestAFileThatAnEditorHasSavedRestores(t *testing.T) {
	good := string(newRig(t, machine("m", "", provisioned)).backup())
	for name, content := range map[string]string{"CRLF": strings.ReplaceAll(good, "\n", "\r\n"), "a byte-order mark": "\ufeff" + good} {
		if report, err := newRig(t).restore([]byte(content)); err != nil || report.Objects["Machine"] != 1 {
			t.Errorf("with %s: got %+v, %v", name, report, err)
		}
	}
}

// listSpy records the version that each list asks for, which the fake does not.
type listSpy struct {
	dynamic.Interface
	dynamic.NamespaceableResourceInterface
	at *[]string
}

func (s listSpy) Resource(of schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	s.NamespaceableResourceInterface = s.Interface.Resource(of)
	return s
}

func (s listSpy) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	*s.at = append(*s.at, string(options.ResourceVersionMatch)+"@"+options.ResourceVersion)
	return s.NamespaceableResourceInterface.List(ctx, options)
}

func TestABackupIsOfOneInstantOrNothing(t *testing.T) {
	r := newRig(t, machine("m", "", provisioned))
	var at []string
	r.client.dynamic = listSpy{Interface: r.store, at: &at}
	r.backup()
	if at = slices.Compact(at); len(at) != 2 || at[0] != "@" || !regexp.MustCompile(`^Exact@\d+$`).MatchString(at[1]) {
		t.Errorf("the kinds are listed at %q", at)
	}

	r.store.PrependReactor("list", "cloudaccounts", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") })
	var written bytes.Buffer
	_, err := r.client.Backup(t.Context(), &written)
	if fc.WantError(t, err, "listing cloudaccounts"); written.Len() > 0 {
		t.Errorf("it has written %s", &written)
	}
	r.Remove(fc.Installation(""))
	_, err = r.client.Backup(t.Context(), &written)
	fc.WantError(t, err, "has no ID")
}
