package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const provisioned = string(v1beta1.PhaseProvisioned)

// failover has a standby take over. After a kill it leaves the lease to run out, as it would in a cluster.
func failover(ctx context.Context, c *cluster) error {
	for _, stop := range []struct {
		what   string
		signal syscall.Signal
		goal   float64
	}{{"after an orderly stop", syscall.SIGTERM, 1}, {"after kill -9", syscall.SIGKILL, 10}} {
		_, warmErr := c.oneNewMachine(ctx, sandbox.Simulated)
		leader, err := c.Leader(ctx)
		if err := errors.Join(err, warmErr, sleep(ctx, 5*time.Second)); err != nil {
			return err
		}
		began := time.Now()
		spec, err := c.Processes.Spec(leader)
		if err := errors.Join(err, c.Processes.Stop(leader, stop.signal)); err != nil {
			return err
		}
		if _, err := c.oneNewMachine(ctx, sandbox.Simulated); err != nil {
			return err
		}
		reportGoal("work resumes "+stop.what, time.Since(began).Seconds(), "s", stop.goal)
		if err := c.Processes.Run(spec); err != nil {
			return err
		}
	}
	return nil
}

func fleet(ctx context.Context, c *cluster) error {
	small, large := sized(1000), sized(10_000)
	if err := c.createSet(ctx, sandbox.SimulatedSpec()); err != nil {
		return err
	}
	var seconds [3]float64
	for i, replicas := range []int{small, 0, large} {
		phase := []string{provisioned}
		if replicas == 0 {
			phase = nil
		}
		began, err := c.scale(ctx, replicas)
		if err != nil {
			return err
		}
		if seconds[i], err = c.untilMachines(ctx, began, replicas, phase...); err != nil {
			return err
		}
		report(fmt.Sprintf("to %d Provisioned machines", replicas), seconds[i], "s")
	}
	reportGoal("ratio of the large to the small", seconds[2]/seconds[0], "", 10.5)

	if err := sleep(ctx, settling); err != nil {
		return err
	}
	if err := c.reportLatency(ctx, "one new Machine at the provider, the others at rest"); err != nil {
		return err
	}
	saved, err := c.currentBackup(ctx)
	if err != nil {
		return err
	}
	report("the backup in the cluster", float64(saved.Bytes)/1024, "KiB")
	manager, err := c.peakMiB(sandbox.ControllerManager)
	if err != nil {
		return err
	}
	if err := c.restart(ctx); err != nil {
		return err
	}
	restarted, restartedErr := c.peakMiB(sandbox.ControllerManager)
	server, err := c.peakMiB(sandbox.APIServer)
	if err := errors.Join(err, restartedErr); err != nil {
		return err
	}
	reportGoal("controller-manager, peak memory", max(manager, restarted), "MiB", 300)
	reportGoal("API server with embedded etcd, peak memory", server, "MiB", 600)

	if err := c.killAnotherAccount(ctx); err != nil {
		return err
	}
	return c.reportLatency(ctx, "one new Machine at the provider, another account dead")
}

func (c *cluster) restart(ctx context.Context) error {
	spec, err := c.Processes.Spec(sandbox.ControllerManager)
	if err := errors.Join(err, sleep(ctx, 3*time.Second), c.Processes.Stop(spec.Name, syscall.SIGTERM)); err != nil {
		return err
	}
	began := time.Now()
	if err := errors.Join(c.Processes.Run(spec), c.WaitReady(ctx, spec.Name)); err != nil {
		return err
	}
	reportGoal("restart of the controller-manager, until it leads", time.Since(began).Seconds(), "s", 15)
	if err := sleep(ctx, settling); err != nil {
		return err
	}
	_, writes, err := c.writes(began)
	reportGoal("writes after the restart, apart from the leader's lease", writes, "", 0)
	return err
}

// killAnotherAccount leaves Machines waiting on a cloud that answers no call.
func (c *cluster) killAnotherAccount(ctx context.Context) error {
	const dead = "dead"
	account, secret, err := c.Account(ctx, dead, "simulated")
	if err != nil {
		return err
	}
	if err := c.Apply(ctx, secret, account); err != nil {
		return err
	}
	if _, err := c.oneNewMachine(ctx, dead); err != nil {
		return err
	}
	if err := c.Simulated(dead).Set(ctx, simulated.Settings{Dead: true}); err != nil {
		return err
	}
	set := &v1beta1.MachineSet{ObjectMeta: metav1.ObjectMeta{Name: dead}}
	set.Spec.Replicas, set.Spec.Template.Spec = new(int32(sized(200))), sandbox.SimulatedSpec()
	set.Spec.Template.Spec.Account = dead
	if _, err := c.Remuda.MachineV1beta1().MachineSets(namespace).Create(ctx, set, metav1.CreateOptions{}); err != nil {
		return err
	}
	return sleep(ctx, 10*time.Second)
}

func (c *cluster) reportLatency(ctx context.Context, what string) error {
	var samples []float64
	for range 5 {
		seconds, err := c.oneNewMachine(ctx, sandbox.Simulated)
		if err := errors.Join(err, sleep(ctx, time.Second)); err != nil {
			return err
		}
		samples = append(samples, seconds*1000)
	}
	reportFive(what, samples, "ms", 250)
	return nil
}

// oneNewMachine returns the seconds from the request for a Machine until the cloud has been asked for its instance.
func (c *cluster) oneNewMachine(ctx context.Context, account string) (float64, error) {
	cloud := c.Simulated(account)
	before, err := cloud.Calls(ctx)
	if err != nil {
		return 0, err
	}
	machine := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{GenerateName: "single-"}, Spec: sandbox.SimulatedSpec()}
	machine.Spec.Account = account
	began := time.Now()
	if _, err := c.Remuda.MachineV1beta1().Machines(namespace).Create(ctx, machine, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	return until(ctx, began, func() (bool, error) {
		calls, err := cloud.Calls(ctx)
		return calls["create"] > before["create"], err
	})
}
