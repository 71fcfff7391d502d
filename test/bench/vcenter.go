package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// leg is what one scaling of the set cost.
type leg struct {
	// vms is the seconds until the VMs were on, or gone, and machines until the Machines had followed.
	vms, machines float64
	// calls and writes are for each machine.
	calls, writes float64
	cpu           float64
}

// scaleVMs scales the set from 0 to count, or with no phase from count to 0.
func (c *cluster) scaleVMs(ctx context.Context, count int, phase ...string) (l leg, err error) {
	replicas := count * len(phase)
	callsBefore, callsErr := c.vCenterCalls(ctx)
	cpuBefore, cpuErr := c.cpuSeconds(sandbox.ControllerManager)
	began, err := c.scale(ctx, replicas)
	if err := errors.Join(err, callsErr, cpuErr); err != nil {
		return l, err
	}
	if l.vms, err = c.untilVMsOn(ctx, began, replicas); err != nil {
		return l, err
	}
	if l.machines, err = c.untilMachines(ctx, began, replicas, phase...); err != nil {
		return l, err
	}
	calls, callsErr := c.vCenterCalls(ctx)
	cpu, cpuErr := c.cpuSeconds(sandbox.ControllerManager)
	writes, _, err := c.writes(began)
	l.calls, l.writes, l.cpu = (calls-callsBefore)/float64(count), writes/float64(count), cpu-cpuBefore
	return l, errors.Join(err, callsErr, cpuErr)
}

// untilVMsOn waits until the simulator has exactly count VMs, all on.
func (c *cluster) untilVMsOn(ctx context.Context, began time.Time, count int) (float64, error) {
	return until(ctx, began, func() (bool, error) {
		report, err := c.VCenter().Report(ctx)
		for _, vm := range report.Instances {
			if vm.PowerState != "poweredOn" {
				return false, err
			}
		}
		return len(report.Instances) == count, err
	})
}

func (c *cluster) vCenterCalls(ctx context.Context) (sum float64, err error) {
	report, err := c.VCenter().Report(ctx)
	for _, count := range report.Calls {
		sum += float64(count)
	}
	return sum, err
}

func cycle(ctx context.Context, c *cluster) error {
	count := sized(100)
	if err := c.createSet(ctx, sandbox.VSphereSpec()); err != nil {
		return err
	}
	up, err := c.scaleVMs(ctx, count, string(v1beta1.PhaseRunning))
	if err != nil {
		return err
	}
	reportGoal(fmt.Sprintf("%d VMs on", count), up.vms, "s", 20)
	report("all Machines Running", up.machines, "s")
	reportGoal("vCenter calls per machine created", up.calls, "", 5)
	reportGoal("write requests per Machine until it is Running", up.writes, "", 5)

	if err := c.atRest(ctx); err != nil {
		return err
	}
	down, err := c.scaleVMs(ctx, count)
	if err != nil {
		return err
	}
	report("all VMs and Machines gone", down.machines, "s")
	reportGoal("vCenter calls per machine deleted", down.calls, "", 4)
	report("write requests per Machine deleted", down.writes, "")
	return nil
}

// settling lets the last addresses, certificates and counts arrive before a fleet counts as at rest.
const settling = 15 * time.Second

func (c *cluster) atRest(ctx context.Context) error {
	if err := sleep(ctx, settling); err != nil {
		return err
	}
	if _, err := c.currentBackup(ctx); err != nil {
		return err
	}
	began := time.Now()
	before, beforeErr := c.vCenterCalls(ctx)
	if err := sleep(ctx, *rest); err != nil {
		return err
	}
	after, afterErr := c.vCenterCalls(ctx)
	_, writes, err := c.writes(began)
	if err := errors.Join(err, beforeErr, afterErr); err != nil {
		return err
	}
	reportGoal("vCenter calls a minute at rest", (after-before)/rest.Minutes(), "", 10)
	reportGoal("writes a minute at rest, apart from the leader's lease", writes/rest.Minutes(), "", 0)
	return nil
}

func againstLoop(fullCount int, goal float64) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) error {
		count := sized(fullCount)
		if err := c.createSet(ctx, sandbox.VSphereSpec()); err != nil {
			return err
		}
		up, err := c.scaleVMs(ctx, count, string(v1beta1.PhaseProvisioned))
		if err != nil {
			return err
		}
		down, err := c.scaleVMs(ctx, count)
		if err != nil {
			return err
		}
		if err := c.freshVCenterAlone(ctx); err != nil {
			return err
		}
		loop, err := c.bareLoop(ctx, count)
		if err != nil {
			return err
		}
		report(fmt.Sprintf("%d VMs on", count), up.vms, "s")
		report("the same by the bare loop", loop.vms, "s")
		reportGoal("ratio", up.vms/loop.vms, "", goal)
		reportGoal("vCenter calls per machine, up", up.calls, "", 3)
		report("the same by the bare loop", loop.calls, "")
		reportGoal("vCenter calls per machine, down", down.calls, "", 4)
		reportGoal("controller-manager CPU for each 100 machines, up", up.cpu*100/float64(count), "s", 2)
		report("all Machines Provisioned", up.machines, "s")
		report("all VMs and Machines gone", down.machines, "s")
		return nil
	}
}

// freshVCenterAlone gives the bare loop a simulator as new as the one that Remuda had.
func (c *cluster) freshVCenterAlone(ctx context.Context) error {
	spec, err := c.Processes.Spec(sandbox.VCSim)
	if err := errors.Join(err,
		c.Processes.Stop(sandbox.ControllerManager, syscall.SIGKILL), c.Processes.Stop(sandbox.VCSim, syscall.SIGTERM),
		os.RemoveAll(c.Path("clouds", sandbox.VCSim))); err != nil {
		return err
	}
	if err := c.Processes.Run(spec); err != nil {
		return err
	}
	return c.WaitReady(ctx, sandbox.VCSim)
}
