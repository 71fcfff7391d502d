package restriction

import (
	"testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestWhatAPoolUsesCannotBeDeleted(t *testing.T) {
	const (
		used      = "the pool a/pool uses it"
		everyKind = "account: lab, os: {bootImage: image, profile: own}, provider: {vsphere: {networks: [{ipPools: [addresses]}]}}"
	)
	class, account := fc.Make[v1beta1.MachineClass]("full", "spec: {%s}", everyKind), fc.Make[v1beta1.CloudAccount]("lab", "")
	image, ipPool := fc.Make[v1beta1.BootImage]("image", ""), fc.Make[v1beta1.IPPool]("addresses", "")
	profile := fc.Make[v1beta1.OperatingSystemProfile]("own", "spec: {extends: ubuntu}")
	deployment := fc.Make[v1beta1.MachineDeployment]("a/d", "spec: {template: {spec: {className: small}}}")
	revision := func(replicas int) fc.Object {
		return fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}, spec: {replicas: %d, template: {spec: {className: full}}}", fc.OwnedBy("MachineDeployment", "d"), replicas)
	}
	writes := map[string]write{
		"a class":                        {old: class, given: given(set("replicas: 0", "className: full")), rejection: used},
		"a deployment's class":           {old: fc.Make[v1beta1.MachineClass]("small", ""), given: given(deployment), rejection: "the pool a/d uses it"},
		"an old revision's class":        {old: class, given: given(deployment, revision(1)), rejection: used},
		"an empty revision's class":      {old: class, given: given(deployment, revision(0))},
		"a deleted deployment's class":   {old: class, given: given(revision(1))},
		"the class of a pool on its way": {old: class, given: given(fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}, spec: {template: {spec: {className: full}}}", deleting))},
		"a built-in profile":             {old: fc.Make[v1beta1.OperatingSystemProfile]("ubuntu", "spec: {extends: ubuntu}"), given: given(set("", inline))},
		"a zone's IPPool":                {old: ipPool, given: given(set("zones: [{name: a, provider: {vsphere: {networks: [{ipPools: [addresses]}]}}}]", "provider: {vsphere: {}}")), rejection: used},
		"the image of the control plane": {old: image, given: given(fc.Make[v1beta1.ControlPlaneMachineSet]("remuda-system/cluster", "spec: {template: {spec: {%s}}}", everyKind)), rejection: "remuda-system/cluster"},
	}
	for _, object := range given(account, image, ipPool, profile) {
		kind := object.GetObjectKind().GroupVersionKind().Kind
		writes["a pool's "+kind] = write{old: object, given: given(set("", everyKind)), rejection: used}
		writes["the "+kind+" of a pool's class"] = write{old: object, given: given(class, set("", "className: full")), rejection: used}
		writes["the "+kind+" of an unused class"] = write{old: object, given: given(class, set("", "account: other"))}
	}
	judgeAll(t, writes)
}
