package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/artifacts"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The CRD has no schema and no webhook, and the sandbox's etcd does not sync its log to disk while
// Remuda's does. All of that favours the CRD.
const (
	crdGroup = "bench.remuda.io"
	crd      = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.` + crdGroup + `}
spec:
  group: ` + crdGroup + `
  scope: Namespaced
  names: {kind: Machine, plural: machines}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`
)

func againstCRD(ctx context.Context, c *cluster) error {
	definition, err := artifacts.Decode(strings.NewReader(crd))
	if err != nil {
		return err
	}
	// With no controller, only the two servers are measured.
	if err := errors.Join(c.Processes.Stop(sandbox.ControllerManager, syscall.SIGKILL), c.Apply(ctx, definition[0])); err != nil {
		return err
	}
	// kube-apiserver delays each create for two seconds while a definition is under five seconds old.
	if err := sleep(ctx, 7*time.Second); err != nil {
		return err
	}
	count := sized(1000)
	for _, clients := range []int{1, 16} {
		ours, oursErr := c.createMany(ctx, v1beta1.GroupName, count, clients)
		theirs, err := c.createMany(ctx, crdGroup, count, clients)
		if err := errors.Join(err, oursErr); err != nil {
			return err
		}
		report(fmt.Sprintf("%d Machines, %d at a time", count, clients), ours, "s")
		report("the same as a CRD without schema or webhook", theirs, "s")
		report("ratio", ours/theirs, "")
	}
	return nil
}

func (c *cluster) createMany(ctx context.Context, group string, count, clients int) (float64, error) {
	body, err := json.Marshal(&v1beta1.Machine{
		TypeMeta:   metav1.TypeMeta{APIVersion: group + "/v1beta1", Kind: "Machine"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"},
		Spec:       sandbox.VSphereSpec(),
	})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	var creates errgroup.Group
	creates.SetLimit(clients)
	for range count {
		creates.Go(func() error {
			return c.Kube.Discovery().RESTClient().Post().AbsPath("apis", group, "v1beta1", "namespaces", namespace, "machines").
				SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
		})
	}
	err = creates.Wait()
	return time.Since(began).Seconds(), err
}
