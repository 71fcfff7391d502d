package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/cli/backup"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/test/harness"
)

func waitForRecord(f *harness.Fixture, what string, met func(*installation.Record) bool) (record *installation.Record) {
	f.T.Helper()
	f.Eventually(what, func() (err error) {
		if record, err = installation.Load(f.Ctx, f.Kube.CoreV1()); err == nil && !met(record) {
			return fmt.Errorf("the installation is %+v", record)
		}
		return err
	})
	return record
}

func waitForHold(f *harness.Fixture, reason string, after *installation.Record) *installation.Record {
	f.T.Helper()
	record := waitForRecord(f, "the hold "+reason, func(r *installation.Record) bool { return r.HoldReason == reason && r.StoreID != after.StoreID })
	f.Must(f.Sandbox.WaitReady(f.Ctx, sandbox.APIServer))
	return record
}

func TestTheBackupInTheClusterOutlivesAnEtcdThatIsErasedOrGoesBack(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{})
	client, err := backup.New(f.Config)
	f.Must(err)
	account, disk := f.NewAccount("simulated"), f.Sandbox.Path("store")
	// Only their owner references tell these pools' Machines apart.
	for _, name := range []string{"a", "b"} {
		f.Apply(tenantManifest("MachineSet", "name: "+name, fmt.Sprintf(
			"replicas: 1, selector: {matchLabels: {team: x}}, template: {metadata: {labels: {team: x}}, spec: {account: %s, provider: {simulated: {}}}}", account.Name)))
	}
	f.WaitRunning(2)
	f.Stop(sandbox.APIServer)
	early := filepath.Join(t.TempDir(), "early")
	f.Must(os.CopyFS(early, os.DirFS(filepath.Join(disk, "etcd"))))
	server, err := f.Sandbox.Processes.Spec(sandbox.APIServer)
	f.Must(err)
	// From now on it has a pod's grace period. The sandbox's own is shorter than an orderly stop may take.
	server.Grace = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	f.Must(f.Sandbox.Processes.Run(server))
	f.Must(f.Sandbox.WaitReady(f.Ctx, server.Name))
	f.Scale("a", 2)
	fleet := backupIdentities(f.WaitRunning(3))
	wantFleet := func() {
		t.Helper()
		pluginSays(f, "(?s)creates and destroys nothing.*released", "hold", "release")
		f.Must(f.Sandbox.WaitReady(f.Ctx, sandbox.ControllerManager))
		if diff := cmp.Diff(fleet, backupIdentities(f.WaitRunning(3))); diff != "" {
			t.Errorf("the Machines changed:\n%s", diff)
		}
		wantInstanceCount(f, account, 3)
	}

	t.Log("An orderly stop completes the backup, from which an erased etcd starts")
	f.Kubectl("annotate", "machineset/a", "last=write")
	f.Must(f.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGTERM))
	record := waitForRecord(f, "the ConfigMap", func(*installation.Record) bool { return true })
	pluginSays(f, "has 3 Machines. It lacks no change", "store")
	f.Must(os.RemoveAll(disk))
	f.Start(sandbox.APIServer)
	record = waitForHold(f, v1beta1.HoldRecovered, record)
	if got := f.Kubectl("get", "machineset/a", "-o", "jsonpath={.metadata.annotations.last}"); got != "write" {
		t.Errorf("the last write is %q", got)
	}
	wantFleet()

	t.Log("An idle fleet writes nothing")
	f.Eventually("five seconds with a current backup and no write", func() error {
		began := time.Now()
		status, err := client.Store(f.Ctx)
		if err != nil || !status.BackupCurrent {
			return fmt.Errorf("the backup is %+v: %v", status.Backup, err)
		}
		time.Sleep(5 * time.Second)
		writes, err := f.Sandbox.WritesSince(began)
		if writes = slices.DeleteFunc(writes, func(w sandbox.Write) bool { return w.Resource == "leases" || strings.HasSuffix(w.Resource, "reviews") }); len(writes) > 0 {
			return fmt.Errorf("the writes are %v", writes)
		}
		return err
	})

	t.Log("A disk that goes back is noticed, and leaves the backup alone")
	putBack := func(from string) {
		f.Stop(sandbox.APIServer)
		f.Must(errors.Join(os.RemoveAll(filepath.Join(disk, "etcd")), os.CopyFS(filepath.Join(disk, "etcd"), os.DirFS(from))))
		f.Start(sandbox.APIServer)
	}
	putBack(early)
	record = waitForHold(f, v1beta1.HoldStoreReplaced, record)
	f.Must(f.Sandbox.Processes.Stop(sandbox.APIServer, syscall.SIGTERM))
	pluginSays(f, "has 3 Machines. Objects have changed", "store")
	f.Start(sandbox.APIServer)
	pluginSays(f, "from the backup", "store", "recover", "--from-backup", "--yes")
	waitForHold(f, v1beta1.HoldRecovered, record)
	wantFleet()

	t.Log("So is one of the same generation, and a newer file then wins over what it has")
	f.Stop(sandbox.APIServer)
	recent := filepath.Join(t.TempDir(), "recent")
	f.Must(os.CopyFS(recent, os.DirFS(filepath.Join(disk, "etcd"))))
	f.Start(sandbox.APIServer)
	record = waitForRecord(f, "the ConfigMap", func(*installation.Record) bool { return true })
	f.Kubectl("annotate", "--overwrite", "machineset/a", "last=again")
	file := filepath.Join(t.TempDir(), "fleet.json")
	pluginSays(f, "3 Machine", "backup", file)
	waitForRecord(f, "the mark to move", func(r *installation.Record) bool { return r.Mark.Count > record.Mark.Count })
	putBack(recent)
	if rewound := waitForHold(f, v1beta1.HoldStoreRewound, record); rewound.Mark.Revision < record.Mark.Revision+1e9 {
		t.Errorf("the revision went from %d to %d", record.Mark.Revision, rewound.Mark.Revision)
	}
	pluginSays(f, "restored", "restore", file)
	if got := f.Kubectl("get", "machineset/a", "-o", "jsonpath={.metadata.annotations.last}"); got != "again" {
		t.Errorf("the last write is %q", got)
	}
	wantFleet()

	t.Log("The garbage collector deletes nothing that has an owner")
	config := rest.CopyConfig(f.Config)
	config.UserAgent = "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/df11db1/system:serviceaccount:kube-system:generic-garbage-collector"
	if err := clientset.NewForConfigOrDie(config).MachineV1beta1().Machines(f.Namespace).Delete(f.Ctx, f.WaitRunning(3)[0].Name, metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("its delete returned %v", err)
	}
	f.Kubectl("delete", "machineset/b")
	f.WaitRunning(2)
}

func TestAnExternalEtcdThatGoesBackIsNoticed(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{HighAvailability: true, NoGuests: true})
	copies := t.TempDir()
	whileDown := func(change func(dir, saved string) error) {
		for _, member := range sandbox.StoreMembers {
			f.Stop(member)
		}
		for _, member := range sandbox.StoreMembers {
			spec, err := f.Sandbox.Processes.Spec(member)
			f.Must(errors.Join(err, change(f.Sandbox.Path(member), filepath.Join(copies, member))))
			f.Must(f.Sandbox.Processes.Run(spec))
		}
	}
	whileDown(func(dir, saved string) error { return os.CopyFS(saved, os.DirFS(dir)) })
	before := waitForRecord(f, "the ConfigMap", func(*installation.Record) bool { return true })
	for i := range 2 {
		f.Eventually("a write", func() error {
			_, err := f.TryKubectl("", "annotate", "--overwrite", "cloudaccount/simulated", fmt.Sprint("write=", i))
			return err
		})
		before = waitForRecord(f, "the mark to move", func(r *installation.Record) bool { return r.Mark.Count > before.Mark.Count })
	}
	whileDown(func(dir, saved string) error { return errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(saved))) })
	waitForRecord(f, "the hold", func(r *installation.Record) bool { return r.Incomplete() && r.StoreID != before.StoreID })
	f.Eventually("both API servers to drop their caches", func() error {
		for _, server := range f.Sandbox.Replicas(sandbox.APIServer) {
			if f.Sandbox.Processes.Deaths(server) == 0 {
				return fmt.Errorf("%s has not started again", server)
			}
		}
		return nil
	})
}

func TestABadRestoreChangesNothing(t *testing.T) {
	f := harness.Serial(t)
	f.CreateMachine("own", f.SimulatedSpec())
	f.WaitRunning(1)
	id := waitForRecord(f, "the ConfigMap", func(*installation.Record) bool { return true }).ID
	file := func(installationID string, objects ...string) string {
		path := filepath.Join(t.TempDir(), "backup.json")
		f.Must(os.WriteFile(path, fmt.Appendf(nil, `{"format": "backup.remuda.io/v1", "installationID": %q, "objects": [%s]}`, installationID, strings.Join(objects, ",")), fs.ModePerm))
		return path
	}
	check := func(namespace, spec string) string {
		return fmt.Sprintf(`{"apiVersion": "machine.remuda.io/v1beta1", "kind": "MachineHealthCheck", "metadata": {"name": "h", "namespace": %q}, "spec": {%s}}`, namespace, spec)
	}
	good := check(f.Namespace, `"selector": {}`)
	for want, path := range map[string]string{
		"has instances of its own": file("theirs", good),
		"in the backup twice":      file(id, good, good),
		"create them first: gone":  file(id, good, check("gone", `"selector": {}`)),
		"unknown field":            file(id, good, check("default", `"saddle": true`)),
		"a later release":          file(id, good, strings.Replace(good, "MachineHealthCheck", "Saddle", 1)),
		"is invalid":               file(id, good, `{"apiVersion": "machine.remuda.io/v1beta1", "kind": "IPPool", "metadata": {"name": "../x"}}`),
	} {
		pluginRejects(f, want, "restore", path)
	}
	f.Kubectl("create", "clusterrolebinding", f.Namespace, "--clusterrole=remuda-admin", "--user="+f.Namespace)
	f.Eventually("a restore by someone who cannot set the hold to be rejected", func() error {
		if _, err := tryPlugin(f, "restore", file(id, good), "--as="+f.Namespace); err == nil || !strings.Contains(err.Error(), `a restore needs the verb "update" on configmaps`) {
			return fmt.Errorf("it returned %v", err)
		}
		return nil
	})
	if pluginSays(f, "not on hold", "hold"); f.Kubectl("get", "machinehealthchecks", "-o", "name") != "" {
		t.Error("a part of a file was restored")
	}
}
