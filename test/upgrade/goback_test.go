package upgrade

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// newerPools are made by this build, with all of which a set or a Machine keeps a hash, and no field that the old release lacks.
const newerPools = `
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: newer, labels: {newer: ""}}
spec:
  strategy: {replaceOn: [BootImage, Class, Profile]}
  zones: [{name: c, provider: {simulated: {zone: c}}}]
  template:
    spec: {account: simulated, provider: {simulated: {}}, os: {profile: debian, bootImage: base}}
---
apiVersion: machine.remuda.io/v1beta1
kind: MachineDeployment
metadata: {name: newer-classed, labels: {newer: ""}}
spec:
  strategy: {replaceOn: [BootImage, Class, Profile]}
  template: {spec: {className: vm}}
`

// goBack follows the changelog's steps. The old release hashes a profile's spelling, and so takes this build's
// hash of the profile debian, whose quantities are not in their normal form, for drift.
func (c cluster) goBack() {
	c.apply(newerPools)
	c.waitSteady(fleetSize + 2)
	before, deployments := c.snapshot().within(c.stored), strings.Fields(c.Kubectl("get", "machinedeployments", "-o", "jsonpath={.items[*].metadata.name}"))
	c.began = time.Now()
	for _, name := range deployments {
		c.plugin("rollout", "pause", name)
	}

	c.stop(sandbox.ControllerManager)
	c.run(sandbox.APIServer, c.old.bin())
	c.restartControllers(c.old.bin())

	for _, m := range c.ListMachines() {
		if drift := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted); drift != nil && m.Spec.OS.Profile == "debian" {
			before["Machine/"+m.Name][driftReason] = `"Profile"`
			c.editDeployment(m.Labels[v1beta1.DeploymentLabel], `{"strategy":{"replaceOn":["BootImage","Class","MaxAge"]}}`)
			c.T.Logf("%s shows drift in %s", m.Name, drift.Reason)
		}
	}
	for _, name := range deployments {
		// A template that was edited since the upgrade has its defaults stored, and the set that it went back to may not.
		c.oldPlugin("rollout", "undo", name, "--to-revision="+c.Kubectl("get", "machinedeployment", name, "-o", "jsonpath={.status.revision}"))
		c.oldPlugin("rollout", "resume", name)
	}
	c.waitSteady(fleetSize + 2)
	c.wantWhole(before, append([]string{`\.spec\.strategy\.replaceOn`}, byEdits...))
	c.wantNoCreateOrDelete()
	c.Kubectl("delete", "machinedeployments", "--selector=newer")
	c.waitSteady(fleetSize)
}
