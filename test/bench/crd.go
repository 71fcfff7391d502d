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

// turns is how often each side is measured. They alternate, so that a slow spell of the disk or the host hits both.
const turns = 9

// inTurns returns the median seconds of each side, after a turn that warms both up.
func inTurns(do func(group string) error) (ours, theirs float64, err error) {
	var samples [2][]float64
	for range 1 + turns {
		for side, group := range []string{v1beta1.GroupName, crdGroup} {
			began := time.Now()
			if err := do(group); err != nil {
				return 0, 0, err
			}
			samples[side] = append(samples[side], time.Since(began).Seconds())
		}
	}
	median := func(side int) float64 { return slices.Sorted(slices.Values(samples[side][1:]))[turns/2] }
	return median(0), median(1), nil
}

func compare(what string, goal float64, do func(group string) error) error {
	ours, theirs, err := inTurns(do)
	if err != nil {
		return err
	}
	report(what, ours, "s")
	report("the same as custom resources", theirs, "s")
	reportGoal("ratio", ours/theirs, "", goal)
	return nil
}

func compareCreates(ctx context.Context, c *cluster) error {
	count := sized(250)
	for _, clients := range []int{1, 16} {
		create := func(group string) error { return c.createMany(ctx, group, count, clients) }
		if err := compare(fmt.Sprintf("%d Machines, %d at a time", count, clients), 1, create); err != nil {
			return err
		}
	}
	return nil
}

func compareLists(ctx context.Context, c *cluster) error {
	count := sized(10_000)
	if err := errors.Join(c.createMany(ctx, v1beta1.GroupName, count, 16), c.createMany(ctx, crdGroup, count, 16)); err != nil {
		return err
	}
	return compare(fmt.Sprintf("a list of %d Machines", count), 0.5, func(group string) error {
		list, err := c.Kube.Discovery().RESTClient().Get().AbsPath(machinesOf(group)).SetHeader("Accept", "application/json").Stream(ctx)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, list)
		return errors.Join(err, list.Close())
	})
}

func machinesOf(group string) string {
	return "/apis/" + group + "/v1beta1/namespaces/" + namespace + "/machines"
}

func (c *cluster) createMany(ctx context.Context, group string, count, clients int) error {
	body, err := json.Marshal(&v1beta1.Machine{
		TypeMeta:   metav1.TypeMeta{APIVersion: group + "/v1beta1", Kind: "Machine"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"},
		Spec:       sandbox.VSphereSpec(),
	})
	if err != nil {
		return err
	}
	return inParallel(count, clients, func(int) error {
		return c.Kube.Discovery().RESTClient().Post().AbsPath(machinesOf(group)).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	})
}

func inParallel(count, clients int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(clients)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
