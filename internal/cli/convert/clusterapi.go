package convert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Cluster API's v1beta1 and v1beta2 are read alike: a field is looked for in the places of both.

const (
	clusterNameLabel  = clusterAPIGroup + "/cluster-name"
	controlPlaneLabel = clusterAPIGroup + "/control-plane"
)

var clusterKind = groupKind{clusterAPIGroup, "Cluster"}

// infrastructures convert the spec of a provider's machine. They get the spec of its cluster too.
var infrastructures = map[string]func(m *machine, config field, in cluster){
	"AWSMachine":       (*machine).clusterAPIAWS,
	"AzureMachine":     (*machine).clusterAPIAzure,
	"OpenStackMachine": (*machine).clusterAPIOpenStack,
	"VSphereMachine":   (*machine).clusterAPIVSphere,
}

// cluster is where a machine is placed.
type cluster struct {
	name string
	// spec and status are those of the provider's cluster, such as an AWSCluster.
	spec, status  field
	failureDomain field
}

func (o *object) ofClusterAPI() bool {
	return o.group == clusterAPIGroup || o.group == controlPlaneGroup
}

func (o *object) rejectMachinePool() {
	o.root.at("kind").fail("Remuda has no provider for a pool that the cloud scales itself; create a MachineDeployment beside it")
}

// follow returns the root of the object that a reference names.
func (o *object) follow(reference field, group string) field {
	reference.at("apiVersion").used, reference.at("apiGroup").used = true, true
	reference.dropAll(oldRecord, "uid", "resourceVersion")
	kind, name := reference.at("kind").required(), reference.at("name").required()
	found := o.lookUp(groupKind{group, kind}, cmp.Or(reference.at("namespace").str(), o.namespace), cmp.Or(name, "-"))
	if !found.present() && name != "" {
		reference.fail("is missing from the input: add the %s %s", kind, name)
	}
	return found
}

// specOf returns the spec of an object, or of what a template makes.
func specOf(root field) field {
	if strings.HasSuffix(root.at("kind").text, "Template") {
		return root.at("spec.template.spec")
	}
	return root.at("spec")
}

// clusterName is not in the spec of a control plane, whose Cluster points to it.
func (o *object) clusterName() string {
	if o.group == clusterAPIGroup {
		return o.root.at("spec.clusterName").required()
	}
	for _, other := range o.objects {
		if other.groupKind == clusterKind && other.namespace == o.namespace && other.root.at("spec.controlPlaneRef.name").text == o.name {
			return other.name
		}
	}
	return ""
}

func (m *machine) fromClusterAPI(f field) {
	metadata, spec, version := f.at("metadata"), f.at("spec"), f.at("spec.version")
	if m.group == controlPlaneGroup {
		if version = m.root.at("spec.version"); spec.empty() {
			spec = f
		}
	}
	in := cluster{name: m.clusterName(), failureDomain: spec.at("failureDomain")}
	spec.at("clusterName").dropUnless(in.name, "the pool's own clusterName counts")
	m.Metadata.Labels = with(metadata.at("labels").strMap(field.str), clusterNameLabel, in.name)
	if _, labelled := m.Metadata.Labels[controlPlaneLabel]; labelled || m.group == controlPlaneGroup {
		m.Spec.Role, m.target = v1beta1.RoleControlPlane, v1beta1.SystemNamespace
	}
	m.Spec.KubernetesVersion = strings.TrimPrefix(version.str(), "v")
	m.clusterAPINode(spec)
	m.clusterAPIDeletion(spec, metadata.at("annotations"))
	m.Metadata.Annotations = annotations(metadata.at("annotations"))
	m.clusterAPIBootstrap(spec)

	reference := spec.at("infrastructureRef")
	convert := infrastructures[strings.TrimSuffix(reference.at("kind").required(), "Template")]
	if convert == nil {
		reference.at("kind").fail("Remuda has no provider for %s", reference.at("kind").text)
		return
	}
	config := specOf(m.follow(reference, infrastructureGroup))
	owner := m.lookUp(clusterKind, m.namespace, cmp.Or(in.name, "-"))
	if !owner.present() {
		m.root.at("spec.clusterName").fail("is missing from the input: add the Cluster, and the objects to which it refers")
		return
	}
	site := m.follow(owner.at("spec.infrastructureRef"), infrastructureGroup)
	if in.spec, in.status = site.at("spec"), site.at("status"); m.failed() {
		return
	}
	config.dropAll(oldRecord, "providerID", "instanceID")
	convert(m, config, in)
	if !m.failed() {
		config.reportUnused()
	}
}

// nodeDomains are those whose labels Cluster API passes from a Machine to its Node.
var nodeDomains = []string{"node-role.kubernetes.io/", "node-restriction.kubernetes.io/", "node." + clusterAPIGroup + "/"}

func (m *machine) clusterAPINode(spec field) {
	node := &m.Spec.Node
	for key, value := range m.Metadata.Labels {
		if slices.ContainsFunc(nodeDomains, func(domain string) bool { return strings.HasPrefix(key, domain) || strings.Contains(key, "."+domain) }) {
			set(&node.Labels, key, value)
		}
	}
	for _, item := range spec.at("taints").list() {
		if enum(item.at("propagation"), "Always", "OnInitialization") == "OnInitialization" {
			node.StartupTaints = append(node.StartupTaints, taint(item))
		} else {
			node.Taints = append(node.Taints, taint(item))
		}
	}
	spec.at("readinessGates").drop("those are conditions of a Machine, and Remuda's node.readinessGates are conditions of a Node")
}

func (m *machine) clusterAPIDeletion(spec, annotations field) {
	timeout := func(name string) *v1beta1.Duration {
		if limit := cmp.Or(spec.at(name).duration(), spec.at("deletion."+name+"Seconds").seconds()); limit != nil && limit.Duration > 0 {
			return limit
		}
		return nil
	}
	m.Spec.Deletion.DrainTimeout, m.Spec.Deletion.VolumeDetachTimeout = timeout("nodeDrainTimeout"), timeout("nodeVolumeDetachTimeout")
	spec.dropAll("Remuda keeps a Machine until its Node is deleted", "nodeDeletionTimeout", "deletion.nodeDeletionTimeoutSeconds")
	if annotations.entry("machine." + clusterAPIGroup + "/exclude-node-draining").flag() {
		m.Spec.Deletion.Drain = v1beta1.DrainSkip
	}
	hooks := map[string]*[]v1beta1.LifecycleHook{"pre-drain": &m.Spec.LifecycleHooks.PreDrain, "pre-terminate": &m.Spec.LifecycleHooks.PreTerminate}
	for _, entry := range annotations.entries() {
		switch step, name, isHook := strings.Cut(entry.key, ".delete.hook.machine."+clusterAPIGroup+"/"); {
		case !isHook || hooks[step] == nil:
		case name == "kcp-cleanup":
			entry.drop(oldRecord)
		default:
			entry.note("the hook blocks a deletion until it is removed, and its owner may watch only Cluster API's Machines")
			*hooks[step] = append(*hooks[step], v1beta1.LifecycleHook{Name: name, Owner: cmp.Or(entry.str(), name)})
		}
	}
}

func (m *machine) clusterAPIBootstrap(spec field) {
	config := m.root.at("spec.kubeadmConfigSpec")
	if m.group == clusterAPIGroup {
		reference := spec.at("bootstrap.configRef")
		if kind := reference.at("kind").text; !strings.HasPrefix(kind, "KubeadmConfig") {
			reference.fail("Remuda has no provider for a bootstrap by %s; it joins machines as kubeadm does", cmp.Or(kind, "a Secret"))
			return
		}
		spec.at("bootstrap.dataSecretName").drop(oldRecord)
		config = specOf(m.follow(reference, bootstrapGroup))
	}
	os := &m.Spec.OS
	if os.Profile = v1beta1.ProfileFlatcar; enum(config.at("format"), "cloud-config", "ignition") != "ignition" {
		os.Profile = v1beta1.ProfileUbuntu
		m.root.note("the image is taken to be Ubuntu; set os.profile if it is another system")
	}
	for _, user := range config.at("users").list() {
		user.note("its keys log in as the image's default user")
		user.dropAll("Remuda creates no users", "name", "sudo")
		os.SSHPublicKeys = append(os.SSHPublicKeys, user.at("sshAuthorizedKeys").strs()...)
	}
	os.SSHPublicKeys = slices.Compact(slices.Sorted(slices.Values(os.SSHPublicKeys)))

	registration := config.at("joinConfiguration.nodeRegistration")
	m.Spec.Node.Taints = append(m.Spec.Node.Taints, slices.DeleteFunc(each(registration.at("taints"), taint), func(t corev1.Taint) bool {
		return t.Key == "node."+clusterAPIGroup+"/uninitialized" // Cluster API removes it
	})...)
	registration.at("name").drop("a Node is named after its instance")
	registration.at("criSocket").drop("Remuda sets up containerd")
	m.kubeletArguments(registration.at("kubeletExtraArgs"))
	config.dropAll("an OperatingSystemProfile has a machine's files and commands",
		"files", "preKubeadmCommands", "postKubeadmCommands", "bootCommands", "ignition", "ntp")
	config.dropAll("os.mounts puts data disks to use", "diskSetup", "mounts")
	config.dropAll("the cluster's kubeadm-config has it", "clusterConfiguration", "initConfiguration")
	config.at("joinConfiguration.discovery").drop(oldRecord)
	if !m.failed() {
		config.reportUnused()
	}
}

// kubeletArguments reads a mapping of flags, or a list of names and values.
func (m *machine) kubeletArguments(f field) {
	read := func(name string, value field) {
		switch name {
		case "cloud-provider":
			value.used = true
			m.step("Set the FleetConfig's spec.join.cloudProvider to External, since the old machines have a cloud-controller-manager.")
		case "provider-id":
			value.drop("Remuda sets the providerID")
		case "node-labels":
			given, err := labels.ConvertSelectorToLabelsMap(value.str())
			if err != nil {
				value.fail("must have the form key=value,key=value")
			}
			m.Spec.Node.Labels = labels.Merge(m.Spec.Node.Labels, given)
		case "register-with-taints":
			for text := range strings.SplitSeq(value.str(), ",") {
				pair, effect, _ := strings.Cut(text, ":")
				key, content, _ := strings.Cut(pair, "=")
				m.Spec.Node.Taints = append(m.Spec.Node.Taints, corev1.Taint{Key: key, Value: content, Effect: corev1.TaintEffect(effect)})
			}
		case "max-pods":
			m.Spec.OS.KubeletConfig.Raw = encode(map[string]json.RawMessage{"maxPods": encode(value.int())})
		default:
			value.drop("set it in os.kubeletConfig")
		}
	}
	if f.shape == sequence {
		for _, item := range f.list() {
			read(item.at("name").required(), item.at("value"))
		}
		return
	}
	for _, entry := range f.entries() {
		read(entry.key, entry)
	}
}

// completePool adds the labels that Cluster API's webhooks do, and the fields that only it has.
func (o *object) completePool(pool *v1beta1.PoolSpec) {
	spec := o.root.at("spec")
	own := labels.Set{clusterNameLabel: o.clusterName()}
	if o.kind == "MachineDeployment" {
		own[v1beta1.ClusterAPIDeploymentLabel] = o.name
	} else if len(pool.Selector.MatchLabels)+len(pool.Selector.MatchExpressions) == 0 {
		own[clusterAPIGroup+"/set-name"] = o.name
	}
	if len(pool.Selector.MatchLabels)+len(pool.Selector.MatchExpressions) == 0 {
		pool.Selector = &metav1.LabelSelector{MatchLabels: own}
	}
	pool.Template.Metadata.Labels = labels.Merge(pool.Template.Metadata.Labels, own)
	pool.MinReadySeconds = cmp.Or(pool.MinReadySeconds, spec.at("template.spec.minReadySeconds").int())
	order := spec.at("deletion.order").or(spec.at("strategy.rollingUpdate.deletePolicy"))
	pool.DeletePolicy = cmp.Or(pool.DeletePolicy, enum(order, v1beta1.DeleteRandom, v1beta1.DeleteOldest, v1beta1.DeleteNewest))
}

func (o *object) completeHealthCheck(check *v1beta1.MachineHealthCheckSpec) {
	spec := o.root.at("spec")
	check.Selector.MatchLabels = with(check.Selector.MatchLabels, clusterNameLabel, o.clusterName())
	check.UnhealthyConditions = append(check.UnhealthyConditions, each(spec.at("checks.unhealthyNodeConditions"), unhealthyCondition)...)
	check.NodeStartupTimeout = cmp.Or(check.NodeStartupTimeout, spec.at("checks.nodeStartupTimeoutSeconds").seconds())
	check.MaxUnhealthy = cmp.Or(spec.at("remediation.triggerIf.unhealthyLessThanOrEqualTo").countOrPercent(), check.MaxUnhealthy)
}

func (o *object) convertKubeadmControlPlane() {
	m, replicas := o.newMachine(o.root.at("spec.machineTemplate"), false), o.root.at("spec.replicas")
	set(&m.Metadata.Labels, controlPlaneLabel, "")
	created := &v1beta1.ControlPlaneMachineSet{Spec: v1beta1.ControlPlaneMachineSetSpec{State: v1beta1.ControlPlaneInactive, Replicas: new(int32(3))}}
	if count := replicas.int(); count == 5 {
		created.Spec.Replicas = &count
	} else if count != 3 {
		replicas.note("becomes 3, since a ControlPlaneMachineSet has 3 or 5")
	}
	created.Spec.Template, created.ObjectMeta = m.finish(), o.metadata(v1beta1.SystemNamespace)
	created.Spec.MachineNamePrefix, created.Name = dnsLabel(created.Name), v1beta1.ControlPlaneMachineSetName
	o.root.note("becomes an Inactive ControlPlaneMachineSet, which only reports; add the API server's load balancer to its template before you activate it")
	o.addOwn("ControlPlaneMachineSet", created)
}
