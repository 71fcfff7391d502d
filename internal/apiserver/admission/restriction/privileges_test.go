package restriction

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const roleLabel = `node: {labels: {node-role.kubernetes.io/infra: ""}}, `

func TestPrivilegedSettingsCanBeNeitherAddedNorRemovedByATenant(t *testing.T) {
	for _, setting := range []string{
		roleLabel,
		"node: {labels: {kubernetes.io/hostname: x}}",
		"node: {annotations: {flannel.alpha.coreos.com/public-ip: 192.0.2.1}}",
		"node: {labels: {node-restriction.kubernetes.io/remuda-namespace: b}}",
		"node: {annotations: {Sub.K8S.io/x: x}}",
		"node: {taints: [{key: machine.remuda.io/dedicated, value: b, effect: NoSchedule}]}",
		"node: {startupTaints: [{key: node.kubernetes.io/x, effect: NoSchedule}]}",
		"node: {taints: [{key: mine, effect: NoExecute}]}",
		"node: {taints: [{key: ToBeDeletedByClusterAutoscaler, value: remuda, effect: NoSchedule}]}",
		"role: ControlPlane",
		"deletion: {drain: Skip}",
		"deletion: {instance: Release}",
		"deletion: {drainTimeout: 1s}",
		"deletion: {volumeDetachTimeout: 1s}",
	} {
		t.Run(setting, func(t *testing.T) {
			judgeAll(t, map[string]write{
				"on a Machine":    {by: namespaceOwner, new: machine("", inline+setting), rejection: needsPrivileged},
				"added to a pool": {by: namespaceOwner, old: set("", inline), new: set("", inline+setting), rejection: needsPrivileged},
				"removed":         {by: namespaceOwner, old: set("", inline+setting), new: set("", inline), rejection: needsPrivileged},
				"moved to other instances": {
					by: namespaceOwner, old: set("", inline+setting), new: set("", inline+"os: {sshPublicKeys: [key]}, "+setting), rejection: needsPrivileged,
				},
				"scaled":        {old: set("replicas: 1", inline+setting), new: set("replicas: 2", inline+setting)},
				"with the verb": {by: privilegedUser, new: machine("", inline+setting)},
			})
		})
	}
}

func TestOtherPrivileges(t *testing.T) {
	label := func(key string) fc.Object { return machine("", classed+"node: {labels: {"+key+": x}}") }
	allowing := func(key string) []fc.Object {
		return given(fc.Make[v1beta1.FleetConfig]("default", "spec: {tenancy: {allowedNodeKeys: [%q]}}", key))
	}
	finalizer := "finalizers: [" + v1beta1.MachineFinalizer + "]"
	judgeAll(t, map[string]write{
		"freezing a pool": {
			by: namespaceOwner, new: fc.Make[v1beta1.MachineSet]("a/s", "metadata: {annotations: {machine.remuda.io/moving: x}}, spec: {template: {spec: {"+inline+"}}}"),
			rejection: needsPrivileged,
		},
		"an ordinary taint":          {by: classTenant, new: machine("", classed+"node: {taints: [{key: mine, effect: NoSchedule}], startupTaints: [{key: first, effect: NoExecute}]}")},
		"an ordinary label":          {by: classTenant, new: label("example.com/pool")},
		"a domain that only ends so": {by: classTenant, new: label("notkubernetes.io/pool")},
		"an allowed key":             {by: classTenant, new: label("node-role.kubernetes.io/a"), given: allowing("node-role.kubernetes.io/a")},
		"an allowed prefix":          {by: classTenant, new: label("node-role.kubernetes.io/team-a"), given: allowing("node-role.kubernetes.io/team-*")},
		"a key is no prefix":         {by: classTenant, new: label("node-role.kubernetes.io/ab"), given: allowing("node-role.kubernetes.io/a"), rejection: needsPrivileged},
		"the dedicated taint's key":  {by: classTenant, new: label("machine.remuda.io/dedicated"), given: allowing("*"), rejection: needsPrivileged},
		"a setting that is no key":   {by: classTenant, new: machine("", classed+"deletion: {drain: Skip}"), given: allowing("*"), rejection: "spec.deletion.drain"},
		"another timeout":            {old: set("", "deletion: {drainTimeout: 1h}"), new: set("", "deletion: {drainTimeout: 1s}"), rejection: needsPrivileged},
		"the same timeout, respelt":  {old: set("", "deletion: {drainTimeout: 1h}"), new: set("", "deletion: {drainTimeout: 60m}")},
		"removing our finalizer":     {by: namespaceOwner, old: machine(finalizer, inline), new: machine("", inline), rejection: needsPrivileged},
		"removing another":           {old: machine("finalizers: [example.com/x]", inline), new: machine("", inline)},
		"a remediation template": {
			by: namespaceOwner, new: fc.Make[v1beta1.MachineHealthCheck]("a/h", "spec: {remediationTemplate: {kind: K, name: x}}"), rejection: needsPrivileged,
		},
		"other namespaces' pods": {by: namespaceOwner, new: fc.Make[v1beta1.MachineAutoscaler]("a/s", "spec: {podNamespaces: {}}"), rejection: needsPrivileged},
		"the control plane":      {by: grants{"* in remuda-system"}, new: fc.Make[v1beta1.ControlPlaneMachineSet]("remuda-system/cluster", ""), rejection: needsPrivileged},
	})
}

func TestOwnersMustExist(t *testing.T) {
	owner, foreign := fc.OwnedBy("MachineSet", "pool"), "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: c, uid: u}]"
	const missing = `has no MachineSet "pool"`
	judgeAll(t, map[string]write{
		"a set":                   {by: classTenant, new: machine(owner, classed), given: given(set("", classed))},
		"no such set":             {by: classTenant, new: machine(owner, classed), rejection: missing},
		"a set of another UID":    {by: classTenant, new: machine(owner, classed), given: given(fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {uid: other}")), rejection: missing},
		"another namespace's set": {by: classTenant, new: machine(owner, classed), given: given(fc.Make[v1beta1.MachineSet]("b/pool", "")), rejection: missing},
		"a late adoption":         {by: administrator, old: machine("", classed), new: machine(owner, classed), rejection: missing},
		"an adoption by a deleted set": {
			by: administrator, old: machine("", classed), new: machine(owner, classed), given: given(fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}", deleting)), rejection: "is being deleted",
		},
		"an owner that it had":     {old: machine(owner, classed), new: machine(owner, classed)},
		"an administrator's dump":  {by: administrator, new: machine(owner, inline+"key: k"), rejection: missing},
		"another API's, by tenant": {by: namespaceOwner, new: machine(foreign, classed), rejection: needsPrivileged},
		"another API's, with verb": {by: privilegedUser, new: machine(foreign, classed)},
	})
}

func TestAnOwnerThatOrphansStaysWhileAnythingNamesIt(t *testing.T) {
	const orphaning = deleting + "finalizers: [orphan]"
	pool := func(metadata string) fc.Object {
		return fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}", metadata)
	}
	deployment := func(metadata string) fc.Object {
		return fc.Make[v1beta1.MachineDeployment]("a/d", "metadata: {%s}", metadata)
	}
	owner := fc.OwnedBy("MachineSet", "pool")
	judgeAll(t, map[string]write{
		"a Machine that the collector has not seen": {by: administrator, old: pool(orphaning), new: pool(deleting), given: given(machine(owner, "")), rejection: "the Machine m still names it"},
		"a deployment's set": {
			by: administrator, old: deployment(orphaning), new: deployment(deleting), given: given(pool(fc.OwnedBy("MachineDeployment", "d"))), rejection: "the MachineSet pool still names it",
		},
		"a Machine that it has released": {old: pool(orphaning), new: pool(deleting), given: given(machine("", ""))},
		"one that is being deleted":      {old: pool(orphaning), new: pool(deleting), given: given(machine(deleting+owner, ""))},
		"another write":                  {old: pool(orphaning), new: pool(orphaning + ", labels: {a: b}"), given: given(machine(owner, ""))},
	})
}

func TestAdoptionByAPoolMovesNoPrivilegedSetting(t *testing.T) {
	const selector, matching = "selector: {matchLabels: {pool: p}}", "labels: {pool: p}"
	special, ordinary := given(set(selector, classed+roleLabel)), given(set(selector, classed))
	judgeAll(t, map[string]write{
		"a Machine for an administrator's pool": {by: namespaceOwner, new: machine(matching, inline), given: special, rejection: "would pass on"},
		"relabelled for it":                     {by: namespaceOwner, old: machine("", inline), new: machine(matching, inline), given: special, rejection: "would pass on"},
		"naming it as the owner":                {by: namespaceOwner, new: machine(fc.OwnedBy("MachineSet", "pool"), inline), given: special, rejection: "would pass on"},
		"a set whose Machines it selects": {
			by: namespaceOwner, given: special, rejection: "would pass on",
			new: fc.Make[v1beta1.MachineSet]("a/mine", "spec: {template: {metadata: {%s}, spec: {%s}}}", matching, inline),
		},
		"a Machine that it does not select": {by: namespaceOwner, new: machine("", inline), given: special},
		"a Machine for an ordinary pool":    {by: namespaceOwner, new: machine(matching, inline), given: ordinary},
		"with the verb":                     {by: privilegedUser, new: machine(matching, inline), given: special},
		"an administrator's Machine, relabelled for an ordinary pool": {
			by: namespaceOwner, old: machine("", inline+roleLabel), new: machine(matching, inline+roleLabel), given: ordinary, rejection: "would take away",
		},
		"a pool that selects such a Machine": {by: namespaceOwner, new: set(selector, inline), given: given(machine(matching, inline+roleLabel)), rejection: "would lose"},
		"unless that is being deleted":       {by: namespaceOwner, new: set(selector, inline), given: given(machine(deleting+matching, inline+roleLabel))},
	})
}
