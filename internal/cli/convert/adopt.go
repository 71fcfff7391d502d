package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// adopt has a Machine name the instance and the Node that it has.
func (m *machine) adopt() {
	nodeName := m.root.at("status.nodeRef.name").text
	m.Spec.InstanceName = cmp.Or(nodeName, m.name)
	id := m.root.at("spec.providerID")
	m.Spec.ProviderID = cmp.Or(id.str(), m.lookUp(nodeKind, "", cmp.Or(m.Spec.InstanceName, "-")).at("spec.providerID").str())
	if m.Spec.Provider.Alibaba != nil && m.Spec.ProviderID != "" && !strings.Contains(m.Spec.ProviderID, "://") {
		m.Spec.ProviderID = "alicloud://" + m.Spec.ProviderID
	}
	switch {
	case m.name == "":
		m.root.at("metadata.name").required()
	case m.Spec.Provider.BareMetal != nil || m.Spec.Provider.UserProvisioned != nil:
		id.fail("names no Host; convert the pool without --adopt, create Hosts, and use kubectl remuda adopt")
	case m.Spec.ProviderID == "":
		id.fail("is missing, so there is no instance to adopt; add the Machine's Node to the input, or leave the Machine out")
	case strings.HasPrefix(m.Spec.ProviderID, "kubermatic://"):
		id.fail("is Kubermatic's own, and names no instance; convert the pool without --adopt, and use kubectl remuda adopt with --provider-id")
	case m.root.at("status.phase").text == "Failed":
		m.root.at("status.phase").fail("the Machine has failed; delete it in the old system first")
	}
}

// pool is a converted set or deployment, with the Machines that it will take.
type pool struct {
	*object
	spec    *v1beta1.PoolSpec
	members int32
}

func (p *pool) isDeployment() bool { return kindOf(p.created[0]) == "MachineDeployment" }

func (p *pool) selects(m *v1beta1.Machine) bool {
	selector, err := metav1.LabelSelectorAsSelector(p.spec.Selector)
	return err == nil && m.Namespace == p.created[0].GetNamespace() && selector.Matches(labels.Set(m.Labels))
}

// joinPools makes sure that each pool will find its own Machines, and will neither add to them nor delete one.
func (c *converter) joinPools() {
	if slices.ContainsFunc(c.objects, (*object).failed) {
		return // the counts would be wrong
	}
	var pools []*pool
	var machines []*object
	for _, o := range c.objects {
		if len(o.created) == 0 {
			continue
		}
		switch created := o.created[0].(type) {
		case *v1beta1.MachineSet:
			pools = append(pools, &pool{object: o, spec: &created.Spec.PoolSpec})
		case *v1beta1.MachineDeployment:
			pools = append(pools, &pool{object: o, spec: &created.Spec.PoolSpec})
		case *v1beta1.Machine:
			machines = append(machines, o)
		}
	}
	instances := map[string]*object{}
	for _, o := range machines {
		id := o.created[0].(*v1beta1.Machine).Spec.ProviderID
		if other := instances[id]; other != nil {
			o.root.at("spec.providerID").fail("is also that of the %s", other.title())
		}
		instances[id] = o
		o.join(pools)
	}
	for _, p := range pools {
		p.checkReplicas()
		if deployment, ok := p.created[0].(*v1beta1.MachineDeployment); ok && p.members > 0 {
			p.addFirstSet(deployment)
		}
	}
}

func (o *object) join(pools []*pool) {
	m, deployment := o.created[0].(*v1beta1.Machine), o.deployment()
	takers := slices.DeleteFunc(slices.Clone(pools), func(p *pool) bool {
		// A deployment's first set takes only the Machines that are labelled with its name.
		return !p.selects(m) || (p.isDeployment() && deployment != nil && deployment != p.object)
	})
	switch {
	case len(takers) > 1:
		o.root.at("metadata.labels").fail("match both the %s and the %s, so either might take the Machine; make the selectors differ", takers[0].title(), takers[1].title())
	case len(takers) == 1:
		if takers[0].members++; takers[0].isDeployment() {
			m.Labels = with(m.Labels, v1beta1.DeploymentLabel, takers[0].name)
		}
	case o.owner("MachineSet") != "":
		o.root.note("no pool of the input selects it, so nothing will replace it")
	}
}

func (p *pool) checkReplicas() {
	replicas := p.root.at("spec.replicas")
	switch {
	case p.members == 0 && (p.spec.Replicas == nil || *p.spec.Replicas > 0):
		replicas.fail("none of the pool's Machines is in the input, so it would create new ones; add them")
	case p.spec.Replicas == nil:
		p.spec.Replicas = &p.members
		replicas.note("set to %d, the number of Machines to adopt", p.members)
	case *p.spec.Replicas != p.members:
		replicas.fail("is %d, but the input has %d of the pool's Machines, so it would create or destroy instances; make them agree", *p.spec.Replicas, p.members)
	}
}

// addFirstSet adds the set that takes a deployment's Machines, and that the deployment then takes as its
// current revision. A set that the deployment created itself would select only what it creates.
func (p *pool) addFirstSet(deployment *v1beta1.MachineDeployment) {
	spec := p.spec.DeepCopy()
	spec.Selector.MatchLabels = with(spec.Selector.MatchLabels, v1beta1.DeploymentLabel, p.name)
	spec.Template.Metadata.Labels = with(spec.Template.Metadata.Labels, v1beta1.DeploymentLabel, p.name)
	set := &v1beta1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: p.name + "-adopted", Labels: spec.Template.Metadata.Labels},
		Spec:       v1beta1.MachineSetSpec{PoolSpec: *spec},
	}
	p.add("MachineSet", set)
	p.root.note("its Machines become the MachineSet %s, and count as up to date; a change to only one of the two templates replaces them", set.Name)
}

// handOver returns the steps that leave the instances to Remuda alone.
func handOver(converted []*object) []string {
	if slices.ContainsFunc(converted, func(o *object) bool { return o.ofClusterAPI() || o.group == karpenterGroup }) {
		return []string{"Take the machines over with kubectl remuda migrate. If you apply this output by hand, the old controllers can still destroy them."}
	}
	var openShift, kubermatic bool
	var finalizers, deletions []string
	converted = append(slices.Clone(converted), revisions(converted)...)
	// Owners are deleted first, so that nothing is created again if the old controllers do come back.
	for _, kind := range slices.Backward(applyOrder) {
		for _, batch := range batches(converted, kind) {
			o := batch[0]
			openShift, kubermatic = openShift || o.group != kubermaticGroup, kubermatic || o.group == kubermaticGroup
			target := fmt.Sprintf("%ss.%s", strings.ToLower(kind), o.group)
			for _, member := range batch {
				target += " " + member.name
			}
			kubectl := "kubectl -n " + o.oldNamespace()
			finalizers = append(finalizers, kubectl+" patch "+target+` --type=merge -p '{"metadata":{"finalizers":null}}'`)
			deletions = append(deletions, kubectl+" delete "+target+" --cascade=orphan")
		}
	}

	var steps []string
	if openShift {
		var overrides []string
		operators := []string{"machine-api-operator", "cluster-autoscaler-operator", "control-plane-machine-set-operator"}
		for _, name := range operators {
			overrides = append(overrides, `{"kind":"Deployment","group":"apps","namespace":"openshift-machine-api","name":"`+name+`","unmanaged":true}`)
		}
		// The operator serves this webhook, which would reject every change to the old set once that has stopped.
		var dropWebhook string
		if len(batches(converted, "ControlPlaneMachineSet")) > 0 {
			const webhook = "controlplanemachineset.machine.openshift.io"
			overrides = append(overrides, `{"kind":"ValidatingWebhookConfiguration","group":"admissionregistration.k8s.io","namespace":"","name":"`+webhook+`","unmanaged":true}`)
			dropWebhook = "\nkubectl delete --ignore-not-found validatingwebhookconfiguration " + webhook
		}
		steps = append(steps, "Stop OpenShift's machine controllers, and keep the cluster-version operator from starting them. The patch replaces any overrides that you have, and blocks upgrades.\n"+
			`kubectl patch clusterversion version --type=merge -p '{"spec":{"overrides":[`+strings.Join(overrides, ",")+`]}}'`+"\n"+
			"kubectl -n openshift-machine-api scale --replicas=0 deployment "+strings.Join(operators, " ")+"\n"+
			"kubectl -n openshift-machine-api scale --replicas=0 deployment machine-api-controllers\n"+
			"kubectl -n openshift-machine-api delete --ignore-not-found deployment cluster-autoscaler-default"+dropWebhook)
	}
	if kubermatic {
		steps = append(steps, "Stop Kubermatic's machine-controller, and turn it off in KubeOne or KKP, which would start it again. Leave its webhook running.\n"+
			"kubectl -n kube-system scale --replicas=0 deployment machine-controller")
	}
	return append(steps,
		"When its pods are gone, remove the old objects' finalizers. With one in place, the old controller destroys the instance of a deleted Machine.\n"+strings.Join(finalizers, "\n"),
		"Apply the output under a hold. Releasing it should list nothing to create or destroy.\n"+
			"kubectl remuda hold set migration\nkubectl apply -f OUTPUT\nkubectl remuda hold release",
		"When every Machine is Running, take the old objects out of Git, if they are there, and delete them.\n"+strings.Join(deletions, "\n"))
}

// revisions returns the old sets in which deployments have their Machines. They are not converted, and need
// not be in the input, but one that stayed would create all its Machines again.
func revisions(converted []*object) (sets []*object) {
	for _, o := range converted {
		if o.kind != "Machine" || o.deployment() == nil {
			continue
		}
		name := o.owner("MachineSet")
		if len(validation.IsDNS1123Subdomain(name)) > 0 || slices.ContainsFunc(sets, func(set *object) bool { return set.name == name && set.namespace == o.namespace }) {
			continue
		}
		sets = append(sets, &object{converter: o.converter, groupKind: groupKind{o.group, "MachineSet"}, namespace: o.namespace, name: name})
	}
	return sets
}

// batches groups the objects of a kind by old system and namespace.
func batches(objects []*object, kind string) [][]*object {
	var groups [][]*object
	for _, o := range objects {
		if o.kind != kind || o.name == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(group []*object) bool {
			return group[0].group == o.group && group[0].oldNamespace() == o.oldNamespace()
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], o)
	}
	return groups
}
