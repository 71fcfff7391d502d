//go:build linux

package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func TestMembers(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		name string
		run  func(*rig)
	}{{"TheAPIServesWithoutAnyOne", (*rig).serveWithoutEach}, {"EachLeavesBeforeItsMachineGoes", (*rig).leaveBeforeDestruction}} {
		in := *r
		if !t.Run(step.name, func(t *testing.T) {
			in.Fixture = r.In(t, r.Namespace)
			step.run(&in)
		}) {
			return
		}
	}
}

// serveWithoutEach logs a speed, which fails no test.
func (r *rig) serveWithoutEach() {
	for i, s := range r.servers {
		r.kill(s)
		killed := time.Now()
		r.Eventually("a write through kube-apiserver", func() error {
			ctx, cancel := context.WithTimeout(r.Ctx, time.Second+time.Since(killed)/4)
			defer cancel()
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"without":%q}}}`, s.name)
			_, err := r.Remuda.MachineV1beta1().FleetConfigs().Patch(ctx, v1beta1.FleetConfigName, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
		r.T.Logf("Without %s, a write succeeded after %v", s.name, time.Since(killed).Round(time.Millisecond))
		if i == 0 {
			doomed := r.In(r.T, r.NewNamespace())
			doomed.CreateMachine("one", r.SimulatedSpec())
			doomed.WaitRunning(1)
			r.Kubectl("delete", "namespace", doomed.Namespace, "--timeout=200s")
		}
		r.start(s)
		r.waitWhole()
	}
	if shown, err := r.TryPlugin("store"); err != nil || strings.Count(shown, "Voter") != 3 {
		r.T.Errorf("kubectl remuda store says %q, %v", shown, err)
	}
	if _, err := r.TryPlugin("store", "recover", "--yes", "--timeout=2m"); err == nil || !strings.Contains(err.Error(), "has its quorum") {
		r.T.Errorf("recovering an etcd that is whole returned %v", err)
	}
}

// leaveBeforeDestruction moves the members to the Nodes of three Machines, and deletes all of those at once.
func (r *rig) leaveBeforeDestruction() {
	account := r.NewAccount("simulated")
	for i := range r.servers {
		r.CreateMachine(fmt.Sprint("host-", i), account.Spec)
	}
	machines := r.WaitRunning(3)
	for i, s := range r.servers {
		r.erase(s)
		s.node = machines[i].Status.NodeRef.Name
		r.start(s, "--node-name="+s.node)
		r.waitWhole()
	}
	before := r.record()

	r.Kubectl("delete", "machines", "--all", "--wait=false")
	var last v1beta1.Machine
	r.Eventually("all but the last member's Machine to go", func() error {
		// The cloud is read first, so a member that is listed was one when its instance was destroyed.
		events, err := account.Cloud.Events(r.Ctx)
		r.Must(err)
		members := r.record().Store.Members
		for _, event := range events {
			if event.Action == simulated.Deleted && slices.ContainsFunc(members, func(m installation.Member) bool { return m.Node == event.Name }) {
				r.T.Fatalf("%s was destroyed with its member in %+v", event.Name, members)
			}
		}
		left, err := r.Machines().List(r.Ctx, metav1.ListOptions{})
		if err != nil || len(left.Items) != 1 {
			return fmt.Errorf("the members are %+v: %v", members, err)
		}
		last = left.Items[0]
		if why := meta.FindStatusCondition(last.Status.Conditions, v1beta1.ConditionDeleting); why == nil || why.Reason != v1beta1.ReasonStoreGuard || !strings.Contains(why.Message, "only copy") {
			return fmt.Errorf("the last Machine says %+v", why)
		}
		return nil
	})

	// A member on a Node that stays lets the last one go.
	successor := r.servers[slices.IndexFunc(r.servers, func(s *server) bool { return s.node != last.Status.NodeRef.Name })]
	r.Must(r.Sandbox.Processes.Stop(successor.name, syscall.SIGTERM))
	r.start(successor, "--node-name="+successor.name)
	r.Eventually("the last Machine to go", func() error {
		if left, err := r.Machines().List(r.Ctx, metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
			return fmt.Errorf("the members are %+v: %v", r.record().Store.Members, err)
		}
		return nil
	})
	if after := r.record(); after.State != before.State || len(after.Store.Members) != 1 || after.Store.Members[0].Node != successor.name {
		r.T.Errorf("the installation %+v has become %+v", before, after)
	}
}
