package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// withCRD stops the controllers, so that only the servers are measured, and installs the CRD.
func withCRD(measure func(context.Context, *cluster) error) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) error {
		webhooks := serveWebhooks()
		defer webhooks.Close()
		if err := errors.Join(c.Processes.Stop(sandbox.ControllerManager, syscall.SIGKILL), c.installCRD(ctx, webhooks)); err != nil {
			return err
		}
		// kube-apiserver delays each create for two seconds while a definition is under five seconds old.
		if err := sleep(ctx, 7*time.Second); err != nil {
			return err
		}
		return measure(ctx, c)
	}
}

func compareCreates(ctx context.Context, c *cluster) error {
	count := sized(1000)
	for _, clients := range []int{1, 16} {
		ours, oursErr := c.createMany(ctx, v1beta1.GroupName, count, clients)
		theirs, err := c.createMany(ctx, crdGroup, count, clients)
		if err := errors.Join(err, oursErr); err != nil {
			return err
		}
		report(fmt.Sprintf("%d Machines, %d at a time", count, clients), ours, "s")
		report("the same as custom resources", theirs, "s")
		reportGoal("ratio", ours/theirs, "", 1)
	}
	return nil
}

func compareLists(ctx context.Context, c *cluster) error {
	count := sized(10_000)
	var medians []float64
	for _, group := range []string{v1beta1.GroupName, crdGroup} {
		if _, err := c.createMany(ctx, group, count, 16); err != nil {
			return err
		}
		var samples []float64
		for range 5 {
			began := time.Now()
			list, err := c.Kube.Discovery().RESTClient().Get().AbsPath(machinesOf(group)).SetHeader("Accept", "application/json").Stream(ctx)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, list)
			if err := errors.Join(err, list.Close()); err != nil {
				return err
			}
			samples = append(samples, time.Since(began).Seconds())
		}
		slices.Sort(samples)
		medians = append(medians, samples[2])
	}
	report(fmt.Sprintf("a list of %d Machines, the median of five", count), medians[0], "s")
	report("the same as custom resources", medians[1], "s")
	reportGoal("ratio", medians[0]/medians[1], "", 0.5)
	return nil
}

func machinesOf(group string) string {
	return "/apis/" + group + "/v1beta1/namespaces/" + namespace + "/machines"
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
	err = inParallel(count, clients, func(int) error {
		return c.Kube.Discovery().RESTClient().Post().AbsPath(machinesOf(group)).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	})
	return time.Since(began).Seconds(), err
}

func inParallel(count, clients int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
