package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	restclient "k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	typed "github.com/remuda-io/remuda/pkg/generated/clientset/typed/machine/v1beta1"
)

// neighbour times one tenant's creates while another applies the costliest object that it may, from many clients. Dry
// runs cost as much as writes, and no allowance limits them.
func neighbour(ctx context.Context, c *cluster) error {
	quiet, quietErr := c.tenant(ctx, "quiet")
	noisy, noisyErr := c.tenant(ctx, "noisy")
	body, err := json.Marshal(costlySet())
	if err := errors.Join(err, quietErr, noisyErr, sleep(ctx, 2*time.Second)); err != nil {
		return err
	}
	apply := func(ctx context.Context, dryRun ...string) error {
		_, err := noisy.MachineSets("noisy").Patch(ctx, setName, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "noise", DryRun: dryRun})
		return err
	}
	if err := apply(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := apply(ctx, metav1.DryRunAll); err != nil {
		return err
	}
	report(fmt.Sprintf("one costly request, of %d KiB", len(body)>>10), time.Since(began).Seconds()*1000, "ms")

	noise, stop := context.WithCancel(ctx)
	defer stop()
	for range 32 {
		go func() {
			for noise.Err() == nil {
				_ = apply(noise, metav1.DryRunAll) // the server may well turn some away
			}
		}()
	}
	var samples []float64
	for range 21 {
		if err := sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
		began := time.Now()
		if _, err := quiet.Machines("quiet").Create(ctx, &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}, Spec: sandbox.SimulatedSpec()}, metav1.CreateOptions{}); err != nil {
			return err
		}
		samples = append(samples, time.Since(began).Seconds()*1000)
	}
	slices.Sort(samples)
	reportGoal("another tenant's create, beside 32 clients that send those", samples[20], "ms", 250)
	report("  that is the worst of 21; the median is", samples[10], "ms")
	return nil
}

// costlySet fills maps and lists, since field management pays for each item.
func costlySet() *v1beta1.MachineSet {
	items := func(count int) map[string]string {
		filled := map[string]string{}
		for i := range count {
			filled[fmt.Sprint("example.com/k", i)] = "v"
		}
		return filled
	}
	set := &v1beta1.MachineSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "MachineSet"},
		ObjectMeta: metav1.ObjectMeta{Name: setName, Labels: items(990), Annotations: items(990)},
	}
	set.Spec.Replicas, set.Spec.Template.Spec = new(int32), sandbox.SimulatedSpec()
	set.Spec.Template.Metadata.Annotations = items(250)
	set.Spec.Template.Spec.Node.Labels, set.Spec.Template.Spec.Node.Annotations = items(250), items(250)
	for i := range 100 {
		set.Spec.Sizes = append(set.Spec.Sizes, v1beta1.Size{Name: fmt.Sprint("size", i)})
	}
	return set
}

// tenant returns the client of a user who may do anything in the namespace of that name.
func (c *cluster) tenant(ctx context.Context, name string) (typed.MachineV1beta1Interface, error) {
	err := c.Apply(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	})
	if err != nil {
		return nil, err
	}
	config := restclient.CopyConfig(c.Config)
	config.Impersonate.UserName = name
	client, err := clientset.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.MachineV1beta1(), nil
}
