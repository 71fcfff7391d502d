package convert

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// machine is a Machine, or a template of them, under conversion.
type machine struct {
	*object
	v1beta1.MachineTemplate
	cloud account
	// target is the namespace that it goes to.
	target string
	// region is for clouds whose accounts have none.
	region string
	// zoned is true where failure domains may supply what the provider's config lacks.
	zoned bool
	// vCenterSecret names the Secret that has a login for each vCenter.
	vCenterSecret types.NamespacedName
}

// newMachine converts the metadata and spec below f, which Machines and templates have in common.
func (o *object) newMachine(f field, zoned bool) *machine {
	m := &machine{object: o, target: o.newNamespace(), zoned: zoned}
	if o.ofClusterAPI() {
		m.fromClusterAPI(f)
		return m
	}
	metadata, spec := f.at("metadata"), f.at("spec")
	m.Metadata.Labels = metadata.at("labels").strMap(field.str)
	if o.kind == "ControlPlaneMachineSet" || (o.kind == "Machine" && m.Metadata.Labels[roleLabel] == "master") {
		m.Spec.Role, m.target = v1beta1.RoleControlPlane, v1beta1.SystemNamespace
	}

	node := spec.at("metadata")
	m.Spec.Node = v1beta1.NodeSettings{
		Labels: node.at("labels").strMap(field.str),
		Taints: each(spec.at("taints"), taint),
	}
	if config := spec.at("providerSpec.value"); config.empty() {
		config.required()
	} else if o.group == kubermaticGroup {
		m.fromKubermatic(f, config)
	} else {
		m.fromOpenShift(f, config)
	}
	m.Spec.Node.Annotations, m.Metadata.Annotations = annotations(node.at("annotations")), annotations(metadata.at("annotations"))
	return m
}

func taint(f field) corev1.Taint {
	return corev1.Taint{Key: f.at("key").required(), Value: f.at("value").str(), Effect: corev1.TaintEffect(f.at("effect").required())}
}

// finish gives the machine its account, once nothing more will be learnt about that.
func (m *machine) finish() v1beta1.MachineTemplate {
	m.cloud.Provider = m.Spec.Provider.Name()
	m.cloud.pool = m.poolName()
	if m.Account == "" && m.target != v1beta1.SystemNamespace {
		m.cloud.namespace = m.target
	}
	m.Spec.Account = m.share(&m.cloud)
	for _, created := range m.created {
		if pool, ok := created.(*v1beta1.IPPool); ok {
			pool.Spec.Account = m.Spec.Account
		}
	}
	return m.MachineTemplate
}

func (o *object) convertMachine() {
	m := o.newMachine(o.root, false)
	if o.Adopt {
		m.adopt()
	} else {
		o.root.at("spec.providerID").drop("without --adopt, the Machine creates a new instance beside this one")
	}
	template := m.finish()
	created := &v1beta1.Machine{ObjectMeta: o.metadata(m.target), Spec: template.Spec}
	created.Labels, created.Annotations = template.Metadata.Labels, template.Metadata.Annotations
	o.addOwn("Machine", created)
}

// addOwn adds the object's own conversion, before whatever was created for it.
func (o *object) addOwn(kind string, created Object) {
	others := o.created
	o.created = nil
	o.add(kind, created)
	o.created = append(o.created, others...)
}

// bootImage is for a machine whose image the input does not name in a form that Remuda can use.
func (m *machine) bootImage(name string) {
	if m.Adopt && m.kind == "Machine" {
		return
	}
	m.Spec.OS.BootImage = name
	m.step("Create the BootImage %s, with an image for %s.", name, m.Spec.Provider.Name())
}

// pool converts what sets and deployments have in common.
func (o *object) pool() v1beta1.PoolSpec {
	spec := o.root.at("spec")
	pool := v1beta1.PoolSpec{
		Replicas:        spec.at("replicas").intPtr(),
		Selector:        spec.at("selector").selector(),
		MinReadySeconds: spec.at("minReadySeconds").int(),
		DeletePolicy:    enum(spec.at("deletePolicy"), v1beta1.DeleteRandom, v1beta1.DeleteOldest, v1beta1.DeleteNewest),
		Template:        o.newMachine(spec.at("template"), false).finish(),
	}
	if o.ofClusterAPI() {
		o.completePool(&pool)
	}
	spec.dropAll("Remuda has one API for machines", "authoritativeAPI")
	o.autoscalerFromAnnotations()
	return pool
}

func (o *object) convertSet() {
	if deployment := o.deployment(); deployment != nil {
		o.root.drop("it is a revision of the MachineDeployment " + deployment.name + ", which creates its own sets")
		return
	}
	pool := o.pool()
	o.addOwn("MachineSet", &v1beta1.MachineSet{ObjectMeta: o.metadata(o.newNamespace()), Spec: v1beta1.MachineSetSpec{PoolSpec: pool}})
}

// deployment returns the deployment of the input to which a set or a Machine belongs, or nil.
func (o *object) deployment() *object {
	name := o.owner("MachineDeployment")
	if set := o.owner("MachineSet"); set != "" {
		// A set is named after its deployment, so it need not be in the input.
		name = set[:max(0, strings.LastIndex(set, "-"))]
		if found := o.find(groupKind{o.group, "MachineSet"}, o.namespace, set); found != nil {
			name = found.owner("MachineDeployment")
		}
	}
	if name == "" {
		return nil
	}
	return o.find(groupKind{o.group, "MachineDeployment"}, o.namespace, name)
}

// poolName returns a name that a machine shares with those of its pool.
func (m *machine) poolName() string {
	if deployment := m.deployment(); deployment != nil {
		return deployment.name
	}
	return cmp.Or(m.owner("MachineSet"), m.name)
}

func (o *object) convertDeployment() {
	spec := o.root.at("spec")
	strategy, known := spec.at("strategy"), []v1beta1.DeploymentStrategyType{v1beta1.DeploymentRollingUpdate}
	if o.ofClusterAPI() {
		strategy, known = strategy.or(spec.at("rollout.strategy")), append(known, v1beta1.DeploymentOnDelete)
	}
	created := &v1beta1.MachineDeployment{Spec: v1beta1.MachineDeploymentSpec{
		PoolSpec:             o.pool(),
		Paused:               spec.at("paused").bool(),
		RevisionHistoryLimit: spec.at("revisionHistoryLimit").intPtr(),
		Strategy:             v1beta1.DeploymentStrategy{Type: enum(strategy.at("type"), known...)},

		ProgressDeadlineSeconds: spec.at("progressDeadlineSeconds").intPtr(),
	}}
	if budgets := strategy.at("rollingUpdate"); budgets.present() {
		created.Spec.Strategy.RollingUpdate = &v1beta1.RollingUpdate{
			MaxSurge: budgets.at("maxSurge").countOrPercent(), MaxUnavailable: budgets.at("maxUnavailable").countOrPercent(),
		}
	}
	created.ObjectMeta = o.metadata(o.newNamespace())
	o.addOwn("MachineDeployment", created)
}

// with returns a copy of labels that has one more.
func with(labels map[string]string, key, value string) map[string]string {
	labels = maps.Clone(labels)
	set(&labels, key, value)
	return labels
}
