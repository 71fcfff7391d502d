package healthcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/internal/disruption"
	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The documented defaults.
const (
	defaultStartupTimeout   = 10 * time.Minute
	defaultConditionTimeout = 5 * time.Minute
	defaultRebootTimeout    = 5 * time.Minute
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// clinic is a namespace over time. It starts with ten healthy Machines, m0 to m9, and one check with the defaults.
type clinic struct {
	*testing.T
	snapshot
	last    plan
	created int
}

func newClinic(t *testing.T) *clinic {
	c := &clinic{T: t, snapshot: snapshot{now: epoch, short: map[string]bool{}}}
	c.addCheck("all", nil)
	for range 10 {
		c.join(c.create())
	}
	c.wait(time.Hour)
	return c
}

func (c *clinic) addCheck(name string, matching map[string]string) *v1beta1.MachineHealthCheckSpec {
	check := &v1beta1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Name: name}}
	check.Spec.Selector = &metav1.LabelSelector{MatchLabels: matching}
	c.checks = append(c.checks, check)
	return &check.Spec
}

func (c *clinic) spec() *v1beta1.MachineHealthCheckSpec { return &c.checks[0].Spec }
func (c *clinic) allow(machines int32)                  { c.spec().MaxUnhealthy = new(intstr.FromInt32(machines)) }
func (c *clinic) wait(d time.Duration)                  { c.now = c.now.Add(d) }

func (c *clinic) create() *target {
	name := fmt.Sprint("m", c.created)
	p := &target{pool: "MachineSet/pool", Machine: &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(c.now), Labels: map[string]string{"parity": fmt.Sprint(c.created % 2)},
	}}}
	c.created++
	c.targets = append(c.targets, p)
	return p
}

func (c *clinic) join(p *target) {
	p.Status.ProvisionedAt, p.Status.NodeRef = cmp.Or(p.Status.ProvisionedAt, &metav1.Time{Time: c.now}), &v1beta1.NodeReference{}
	c.report(p, corev1.ConditionTrue)
}

func (c *clinic) report(p *target, ready corev1.ConditionStatus) {
	p.node = &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(c.now)}}}}
}

// sicken makes Machines unready, and waits until they are due.
func (c *clinic) makeUnhealthy(indexes ...int) {
	for _, i := range indexes {
		c.report(c.targets[i], corev1.ConditionFalse)
	}
	c.wait(defaultConditionTimeout)
}

// expect decides, carries the orders out, and compares them with a list such as "Reboot:m0 Replace:m1".
func (c *clinic) expect(want string) {
	c.Helper()
	d := assess(c.snapshot)
	outcomes, _ := disruption.Decide(&disruption.Snapshot{}, []*disruption.Filing{d.file("")})
	answers := outcomes[0].Answers
	for i, answer := range answers {
		if answer.Verdict == disruption.Granted {
			d.begin(d.due[i])
		}
	}
	c.last = d.conclude(answers)
	c.checks = c.last.checks
	var remediations []string
	for _, o := range c.last.remediations {
		remediations = append(remediations, fmt.Sprint(o.record.Action, ":", o.target.Name))
		switch o.record.Action {
		case v1beta1.RemediationReplace:
			o.target.DeletionTimestamp = &metav1.Time{Time: c.now}
		case v1beta1.RemediationReboot:
			o.target.Status.Reboot = &v1beta1.RebootStatus{RequestedAt: metav1.NewTime(c.now), HandledAt: &metav1.Time{Time: c.now}}
		}
	}
	if got := strings.Join(remediations, " "); got != want {
		c.Fatalf("ordered %q, want %q; the first check has %+v", got, want, c.checks[0].Status)
	}
}

// expectBlocked checks that nothing is ordered, and that the last check gives the reason.
func (c *clinic) expectBlocked(reason string) {
	c.Helper()
	c.expect("")
	allowed := meta.FindStatusCondition(c.checks[len(c.checks)-1].Status.Conditions, v1beta1.ConditionRemediationAllowed)
	if allowed.Status != metav1.ConditionFalse || allowed.Reason != reason || allowed.Message == "" {
		c.Fatalf("the condition is %+v, want the reason %s", allowed, reason)
	}
}

func runClinics(t *testing.T, cases map[string]func(*clinic)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(newClinic(t)) })
	}
}

func TestWhenAMachineIsDue(t *testing.T) {
	runClinics(t, map[string]func(*clinic){
		"once a condition has lasted": func(c *clinic) {
			c.report(c.targets[3], corev1.ConditionUnknown)
			c.wait(defaultConditionTimeout - time.Second)
			if c.expect(""); c.last.requeueAfter != time.Second {
				c.Errorf("it looks again in %v", c.last.requeueAfter)
			}
			c.wait(time.Second)
			c.expect("Replace:m3")
		},
		"the clock restarts when the short-circuit clears": func(c *clinic) {
			c.makeUnhealthy(3)
			c.targets[3].clockStart = c.now
			c.expect("")
			c.wait(defaultConditionTimeout)
			c.expect("Replace:m3")
		},
		"time in the cloud's queue does not count": func(c *clinic) {
			slow := c.create()
			c.wait(time.Hour)
			c.expect("")
			slow.Status.ProvisionedAt = &metav1.Time{Time: c.now}
			c.wait(defaultStartupTimeout - time.Second)
			c.expect("")
			c.wait(time.Second)
			c.expect("Replace:m10")
		},
		"a Node that has never been Ready has the whole startup timeout": func(c *clinic) {
			slow := c.create()
			c.join(slow)
			slow.Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionReady, Reason: v1beta1.ReasonNodeStarting}}
			c.makeUnhealthy(10)
			c.expect("")
			c.wait(defaultStartupTimeout - defaultConditionTimeout)
			c.expect("Replace:m10")
		},
		"a startup timeout of zero is none": func(c *clinic) {
			c.spec().NodeStartupTimeout = &v1beta1.Duration{}
			c.create().Status.ProvisionedAt = &metav1.Time{Time: epoch}
			c.expect("")
		},
		"a missing Node counts only once it is known to be gone": func(c *clinic) {
			c.targets[0].node = nil
			c.wait(time.Hour)
			c.expect("")
			c.targets[0].Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionJoined, Reason: v1beta1.ReasonNodeGone}}
			c.expect("Replace:m0")
		},
		"a failed Machine is left to its pool": func(c *clinic) {
			c.targets[0].Status.FailureReason = v1beta1.ReasonInvalidConfig
			c.expect("")
		},
	})
}

func TestTheBudget(t *testing.T) {
	runClinics(t, map[string]func(*clinic){
		"is used by a drain, unless that may be waiting for the dead Machine's pods": func(c *clinic) {
			c.allow(1)
			c.makeUnhealthy(0)
			c.targets[1].DeletionTimestamp = &metav1.Time{Time: c.now}
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			c.targets[1].Status.Conditions = []metav1.Condition{{Type: v1beta1.ConditionDeleting, Reason: v1beta1.ReasonEvictionBlocked}}
			c.expect("Replace:m0")
		},
		"allows 40% by default": func(c *clinic) {
			c.makeUnhealthy(0, 1, 2, 3, 4)
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			c.report(c.targets[4], corev1.ConditionTrue)
			c.expect("Replace:m0 Replace:m1 Replace:m2 Replace:m3")
		},
		"allows one of two by default": func(c *clinic) {
			c.targets = c.targets[:2]
			c.makeUnhealthy(0)
			c.expect("Replace:m0")
		},
		"is not used by a scale-up": func(c *clinic) {
			c.allow(1)
			c.makeUnhealthy(0)
			for range 30 {
				c.create()
			}
			c.expect("Replace:m0")
		},
		"is used until the replacement is Ready": func(c *clinic) {
			c.allow(1)
			c.makeUnhealthy(0)
			c.expect("Replace:m0")
			c.makeUnhealthy(1)
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			c.targets, c.short["MachineSet/pool"] = c.targets[1:], true
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			replacement := c.create()
			clear(c.short)
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			c.join(replacement)
			c.expect("Replace:m1")
		},
		"is used by a Machine that looks well in mid-reboot": func(c *clinic) {
			c.allow(1)
			c.spec().Reboot = &v1beta1.RebootRemediation{Timeout: &v1beta1.Duration{Duration: time.Hour}}
			c.makeUnhealthy(0)
			c.expect("Reboot:m0")
			c.report(c.targets[0], corev1.ConditionTrue)
			c.makeUnhealthy(1)
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
			c.wait(time.Hour)
			c.expect("Reboot:m1")
		},
		"of the strictest overlapping check applies": func(c *clinic) {
			c.addCheck("even", map[string]string{"parity": "0"}).MaxUnhealthy = new(intstr.FromInt32(1))
			c.makeUnhealthy(0, 1, 2)
			c.expect("Replace:m1")
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
		},
		"is used by another check's remediation of a Machine that is gone": func(c *clinic) {
			even := c.addCheck("even", map[string]string{"parity": "0"})
			even.MaxUnhealthy = new(intstr.FromInt32(1))
			c.makeUnhealthy(0)
			c.expect("Replace:m0")
			c.makeUnhealthy(2)
			c.targets, c.short["MachineSet/pool"] = c.targets[1:], true
			c.expectBlocked(v1beta1.ReasonTooManyUnhealthy)
		},
	})
}

func TestWhatHoldsARepairBack(t *testing.T) {
	blocker := &framework.Blocker{Reason: "Cause", Message: "there is a cause"}
	runClinics(t, map[string]func(*clinic){
		"a paused check": func(c *clinic) {
			c.makeUnhealthy(0)
			c.spec().Paused = true
			c.expectBlocked(v1beta1.ReasonPaused)
		},
		"the Machine's annotation": func(c *clinic) {
			c.makeUnhealthy(0, 1)
			c.targets[0].Annotations = map[string]string{v1beta1.SkipRemediationAnnotation: ""}
			c.expect("Replace:m1")
		},
		"the short-circuit": func(c *clinic) {
			c.makeUnhealthy(0)
			c.stopped = blocker
			c.expectBlocked("Cause")
		},
		"the short-circuit of a zone": func(c *clinic) {
			c.makeUnhealthy(0, 1)
			c.targets[0].zoneBlocker = blocker
			c.expect("Replace:m1")
			c.expectBlocked("Cause")
		},
		"an account that cannot be used": func(c *clinic) {
			c.makeUnhealthy(0)
			c.targets[0].unreachable = blocker
			c.expectBlocked("Cause")
		},
		"a pool that could not replace it, though a reboot is tried": func(c *clinic) {
			c.spec().Reboot = &v1beta1.RebootRemediation{}
			c.makeUnhealthy(0)
			c.targets[0].irreplaceable = blocker
			c.expect("Reboot:m0")
			c.wait(defaultRebootTimeout)
			c.expectBlocked("Cause")
		},
		"another control-plane Machine's remediation": func(c *clinic) {
			for _, p := range c.targets[:3] {
				p.Spec.Role, p.pool = v1beta1.RoleControlPlane, controlPlanePool
			}
			c.makeUnhealthy(0, 1)
			c.expect("Replace:m0")
			c.expectBlocked("ControlPlaneBusy")
		},
	})
}

func TestHowARepairGoesOn(t *testing.T) {
	runClinics(t, map[string]func(*clinic){
		"one reboot, and then replacement": func(c *clinic) {
			c.spec().Reboot = &v1beta1.RebootRemediation{}
			c.makeUnhealthy(0)
			c.expect("Reboot:m0")
			c.wait(defaultRebootTimeout - time.Second)
			c.expect("")
			c.wait(time.Second)
			c.expect("Replace:m0")
		},
		"a reboot that the cloud rejects is not waited for": func(c *clinic) {
			c.spec().Reboot = &v1beta1.RebootRemediation{}
			c.makeUnhealthy(0)
			c.expect("Reboot:m0")
			c.targets[0].Status.Reboot.Error = "refused"
			c.expect("Replace:m0")
		},
		"a reboot that waits for its account has its whole time afterwards": func(c *clinic) {
			c.spec().Reboot = &v1beta1.RebootRemediation{}
			c.makeUnhealthy(0)
			c.expect("Reboot:m0")
			reboot := c.targets[0].Status.Reboot
			reboot.HandledAt, reboot.Error = nil, "waiting: the cloud asked for fewer calls"
			c.wait(time.Hour)
			c.expect("")
			reboot.HandledAt, reboot.Error = &metav1.Time{Time: c.now}, ""
			c.wait(defaultRebootTimeout - time.Second)
			c.expect("")
			c.wait(time.Second)
			c.expect("Replace:m0")
		},
		"a reboot that nothing takes up runs out": func(c *clinic) {
			c.spec().Reboot = &v1beta1.RebootRemediation{}
			c.makeUnhealthy(0)
			c.expect("Reboot:m0")
			c.targets[0].Status.Reboot.HandledAt = nil
			c.expect("")
			c.wait(defaultRebootTimeout)
			c.expect("Replace:m0")
		},
		"in the control plane it ends with a successor that is older than it": func(c *clinic) {
			successor := c.create()
			for _, p := range []*target{c.targets[0], c.targets[1], c.targets[2], successor} {
				p.Spec.Role, p.pool = v1beta1.RoleControlPlane, controlPlanePool
			}
			c.makeUnhealthy(0, 1)
			c.expect("Replace:m0")
			c.targets = c.targets[1:]
			c.expectBlocked("ControlPlaneBusy")
			c.join(successor)
			c.expect("Replace:m1")
		},
		"a remediation that was recorded and not applied is applied": func(c *clinic) {
			c.allow(1)
			c.makeUnhealthy(0)
			c.expect("Replace:m0")
			c.targets[0].DeletionTimestamp = nil
			c.expect("Replace:m0")
		},
		"an external one ends with the illness": func(c *clinic) {
			c.spec().RemediationTemplate = &v1beta1.RemediationTemplateReference{Kind: "FenceTemplate"}
			c.makeUnhealthy(0)
			c.expect("External:m0")
			c.report(c.targets[0], corev1.ConditionTrue)
			c.expect("")
			if !slices.ContainsFunc(c.last.recovered, func(record v1beta1.Remediation) bool { return record.Machine == "m0" }) || len(c.checks[0].Status.Remediations) > 0 {
				c.Errorf("recovered are %v, and the status is %+v", c.last.recovered, c.checks[0].Status)
			}
		},
	})
}
