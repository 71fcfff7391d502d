package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestNoNamespaceFillsEtcdAndAFullOneStillDeletesMachines(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{})
	server, err := f.Sandbox.Processes.Spec(sandbox.APIServer)
	f.Must(err)
	f.Stop(server.Name)
	// A namespace's share is then 2 MiB.
	server.Command = append(slices.Clone(server.Command), fmt.Sprint("--store-quota-bytes=", 32<<20))
	f.Must(f.Sandbox.Processes.Run(server))
	f.Must(f.Sandbox.WaitReady(f.Ctx, server.Name))

	checks, padding := f.Remuda.MachineV1beta1().MachineHealthChecks, strings.Repeat("x", 100<<10)
	create := func(namespace string) (*v1beta1.MachineHealthCheck, error) {
		check := &v1beta1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-", Annotations: map[string]string{"padding": padding}}}
		check.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"no": "machine"}}
		return checks(namespace).Create(f.Ctx, check, metav1.CreateOptions{})
	}
	// One attempt writes three times what etcd takes, however long that lasts. A rejection for anything else is tried again.
	untilRejected := func(cause string, write func() error) {
		t.Helper()
		f.Eventually("a rejection: "+cause, func() (err error) {
			for i := 0; i < 1000 && err == nil; i++ {
				err = write()
			}
			if err != nil && strings.Contains(err.Error(), cause) {
				return nil
			}
			return cmp.Or(err, errors.New("every write is accepted"))
		})
	}

	editor, hoarder := f.NewNamespace(), f.NewNamespace()
	var edited *v1beta1.MachineHealthCheck
	f.Eventually("Remuda's API", func() (err error) {
		edited, err = create(editor)
		return err
	})
	edits := 0
	untilRejected("written too often in the namespace "+editor, func() error {
		edits++
		_, err := checks(editor).Patch(f.Ctx, edited.Name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"edit": "%d"}}}`, edits), metav1.PatchOptions{})
		return err
	})
	small := &v1beta1.MachineAutoscaler{ObjectMeta: metav1.ObjectMeta{GenerateName: "small-"}}
	small.Spec.ScaleTargetRef, small.Spec.MaxReplicas = v1beta1.ScaleTargetReference{Kind: "MachineSet", Name: "none"}, 1
	untilRejected("the namespace "+hoarder+" has used up its share", func() error {
		_, err := f.Remuda.MachineV1beta1().MachineAutoscalers(hoarder).Create(f.Ctx, small, metav1.CreateOptions{})
		return err
	})
	f.CreateSet("pool", 2, f.SimulatedSpec())
	machines := f.WaitRunning(2)

	// Only the administrator's namespace can fill etcd. Compacting makes room a few times first.
	fill := func() {
		untilRejected("etcd is full", func() error {
			_, err := create(v1beta1.SystemNamespace)
			return err
		})
	}
	fill()
	f.Eventually("the doctor to say so", func() error {
		fill()
		if said, _ := f.TryPlugin("doctor", "--dry-run"); !regexp.MustCompile(`failed +Room in etcd +Remuda's etcd is full`).MatchString(said) {
			return fmt.Errorf("it says: %s", said)
		}
		return nil
	})
	// The count of what is written lags, and a reserve as small as this one can be overrun meanwhile. Remuda then clears etcd's alarm.
	f.Eventually("the pool to be scaled", func() error {
		_, err := f.Sets().Patch(f.Ctx, "pool", types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{})
		return err
	})
	for _, m := range machines {
		f.WaitGone(m.Name)
	}

	f.Eventually("the large objects to be deleted", func() error {
		return checks(v1beta1.SystemNamespace).DeleteCollection(f.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	f.Eventually("room", func() error {
		_, err := create(f.Namespace)
		return err
	})
}
