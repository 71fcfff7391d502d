package restriction

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestDeletionProtection(t *testing.T) {
	protected := set("deletionProtection: true", inline)
	deployment := func(protection bool) []fc.Object {
		return given(fc.Make[v1beta1.MachineDeployment]("a/d", "spec: {deletionProtection: %v}", protection))
	}
	itsSet := func(replicas int) fc.Object {
		return fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}, spec: {replicas: %d}", fc.OwnedBy("MachineDeployment", "d"), replicas)
	}
	member := machine(fc.OwnedBy("MachineSet", "pool"), inline)
	itsProtectedSet := fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}, spec: {deletionProtection: true}", fc.OwnedBy("MachineDeployment", "d"))
	orphan := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}
	judgeAll(t, map[string]write{
		"its set, scaled to zero":       {old: itsSet(0), given: append(deployment(true), member), rejection: "its MachineDeployment d"},
		"a protected set with an owner": {old: itsProtectedSet, given: deployment(false), rejection: "it has spec.deletionProtection"},
		"one whose owner has gone":      {old: itsProtectedSet, rejection: "it has spec.deletionProtection"},
		"that owner":                    {old: deployment(false)[0], given: given(itsProtectedSet), rejection: "its MachineSet pool"},
		"that owner alone":              {old: deployment(false)[0], given: given(itsProtectedSet), options: orphan},
		"all Machines of a set":         {old: member, collection: true, given: given(protected), rejection: "its MachineSet pool"},
		"all Machines of a deployment":  {old: member, collection: true, given: append(deployment(true), itsSet(1)), rejection: "its MachineDeployment d"},
		"all of an unprotected one":     {old: member, collection: true, given: append(deployment(false), itsSet(1))},
		"a protected set":               {by: administrator, old: protected, rejection: "deletionProtection"},
		"a protected deployment":        {by: administrator, old: deployment(true)[0], rejection: "deletionProtection"},
		"its set":                       {old: itsSet(1), given: deployment(true), rejection: "its MachineDeployment d"},
		"its empty set":                 {old: itsSet(0), given: deployment(true)},
		"an unprotected one's set":      {old: itsSet(1), given: deployment(false)},
		"a protected set's Machine":     {old: machine(fc.OwnedBy("MachineSet", "pool"), inline), given: given(protected)},
		"with its namespace on the go":  {old: protected, given: given(fc.Make[corev1.Namespace]("a", "metadata: {%s}", deleting))},
	})
}

func TestTheHoldStopsEveryonesDeletes(t *testing.T) {
	hold := given(fc.Installation("moving"))
	const onHold = "until the hold is released: moving"
	requested := fc.Make[v1beta1.Machine]("a/m", `status: {createRequestedAt: "2000-01-01T00:00:00Z"}`)
	judgeAll(t, map[string]write{
		"a Machine":                 {by: administrator, old: machine("", inline), given: hold, rejection: onHold},
		"a set":                     {by: administrator, old: set("", inline), given: hold, rejection: onHold},
		"a deployment":              {by: administrator, old: fc.Make[v1beta1.MachineDeployment]("a/d", ""), given: hold, rejection: onHold},
		"a health check":            {old: fc.Make[v1beta1.MachineHealthCheck]("a/h", ""), given: hold},
		"a ConfigMap without an ID": {old: machine("", inline), given: given(fc.Make[corev1.ConfigMap]("remuda-system/remuda-installation", "")), rejection: "on hold"},
		"a request for an instance": {by: administrator, old: machine("", ""), new: requested, subresource: "status", given: hold, rejection: "no instance can be created"},
		"the same without a hold":   {by: administrator, old: machine("", ""), new: requested, subresource: "status"},
		"another write to a status": {by: administrator, old: requested, new: requested, subresource: "status", given: hold},
	})
}

const namespaceUIDKey = "machine.remuda.io/namespace-uid"

func TestWhatOutlivedItsNamespaceIsQuarantined(t *testing.T) {
	from := func(uid, metadata string) fc.Object {
		return machine(metadata+"annotations: {"+namespaceUIDKey+": "+uid+"}", inline)
	}
	homeless := fc.Make[v1beta1.Machine]("gone/m", "metadata: {annotations: {%s: earlier}}", namespaceUIDKey)
	judgeAll(t, map[string]write{
		"deleting its own":       {old: from("uid-a", "")},
		"deleting":               {by: privilegedUser, old: from("earlier", ""), rejection: needsAdopt},
		"changing":               {by: privilegedUser, old: from("earlier", ""), new: from("earlier", "labels: {a: b}, "), rejection: needsAdopt},
		"dropping the mark":      {by: namespaceOwner, old: from("earlier", ""), new: machine("", inline), rejection: needsAdopt},
		"taking it over":         {by: namespaceOwner, old: from("earlier", ""), new: from("uid-a", ""), rejection: needsAdopt},
		"handing it over":        {by: adopter, old: from("earlier", ""), new: from("uid-a", "")},
		"an action":              {by: namespaceOwner, new: machine("", ""), subresource: "reboot", given: given(from("earlier", "")), rejection: needsAdopt},
		"an action on its own":   {new: machine("", ""), subresource: "reboot", given: given(from("uid-a", ""))},
		"finishing its deletion": {by: privilegedUser, old: from("earlier", deleting), new: from("earlier", deleting)},
		"without a namespace":    {old: homeless, rejection: "its namespace is gone"},
	})

	created, replaced := from("chosen", ""), machine("", inline)
	fc.WantError(t, write{by: namespaceOwner, new: created}.judge(t), "")
	fc.WantError(t, write{old: created, new: replaced}.judge(t), "")
	if got := replaced.GetAnnotations()[namespaceUIDKey]; got != "uid-a" {
		t.Errorf("after a create and a replace, the Machine records the namespace %q", got)
	}
}

func TestOnlyATerminatingNamespaceIsEmptiedByItsController(t *testing.T) {
	const agent = "kube-controller-manager/v1.34.3 system:serviceaccount:kube-system:namespace-controller"
	judgeAll(t, map[string]write{
		"a tenant that would blame its namespace": {by: namespaceOwner, agent: agent, old: machine("", inline), given: given(fc.Installation("")), rejection: "is not being deleted"},
		"the controller": {agent: agent, old: machine("", inline), given: given(fc.Installation(""), fc.Make[corev1.Namespace]("a", "metadata: {%s}", deleting))},
	})
}
