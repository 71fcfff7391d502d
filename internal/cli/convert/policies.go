package convert

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

func (o *object) convertHealthCheck() {
	spec, annotations := o.root.at("spec"), o.root.at("metadata.annotations")
	if !spec.at("selector").present() {
		spec.at("selector").required()
	}
	created := &v1beta1.MachineHealthCheck{Spec: v1beta1.MachineHealthCheckSpec{
		Selector:            spec.at("selector").selector(),
		UnhealthyConditions: each(spec.at("unhealthyConditions"), unhealthyCondition),
		NodeStartupTimeout:  spec.at("nodeStartupTimeout").duration(),
		// Remuda's own default is lower.
		MaxUnhealthy: cmp.Or(spec.at("maxUnhealthy").countOrPercent(), new(intstr.FromString("100%"))),
		Paused:       annotations.entry("cluster.x-k8s.io/paused").flag(),
	}}
	if o.ofClusterAPI() {
		o.completeHealthCheck(&created.Spec)
	}
	if len(created.Spec.UnhealthyConditions) == 0 {
		spec.at("unhealthyConditions").note("there are none, so Remuda's default applies: Ready being False or Unknown for 5m")
	}
	if strategy := annotations.entry(openShiftGroup + "/remediation-strategy"); strategy.text == "external-baremetal" {
		strategy.used, created.Spec.Reboot = true, &v1beta1.RebootRemediation{}
		strategy.note("becomes spec.reboot, which replaces a machine that a restart does not fix")
	}
	if template := spec.at("remediationTemplate"); !template.empty() {
		created.Spec.RemediationTemplate = &v1beta1.RemediationTemplateReference{
			APIVersion: template.at("apiVersion").required(), Kind: template.at("kind").required(), Name: template.at("name").required(),
		}
		template.at("namespace").drop("the template must be in the check's own namespace")
		o.step("Copy the %s %s to the namespace %s. Its controller must know Remuda's Machines.", template.at("kind").text, template.at("name").text, o.newNamespace())
	}
	created.ObjectMeta = o.metadata(o.newNamespace())
	if created.Namespace != v1beta1.SystemNamespace && maySelectControlPlane(created.Spec.Selector) {
		spec.at("selector").note("no longer reaches control-plane Machines, which go to %s; they need a check there", v1beta1.SystemNamespace)
	}
	o.add("MachineHealthCheck", created)
}

func unhealthyCondition(f field) v1beta1.UnhealthyCondition {
	condition := v1beta1.UnhealthyCondition{
		Type:    corev1.NodeConditionType(f.at("type").required()),
		Status:  enum(f.at("status"), corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown),
		Timeout: orZero(cmp.Or(f.at("timeout").duration(), f.at("timeoutSeconds").seconds())),
	}
	if timeout := f.at("timeout").or(f.at("timeoutSeconds")); timeout.required() != "" && condition.Timeout.Duration == 0 {
		condition.Timeout.Duration = time.Second
		timeout.note("becomes 1s, since Remuda takes no timeout of zero")
	}
	return condition
}

func maySelectControlPlane(selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	master := labels.Merge(selector.MatchLabels, labels.Set{roleLabel: "master", openShiftGroup + "/cluster-api-machine-type": "master"})
	delete(master, openShiftGroup+"/cluster-api-machineset")
	delete(master, interruptibleLabel)
	return err == nil && parsed.Matches(master)
}

func (o *object) convertMachineAutoscaler() {
	spec := o.root.at("spec")
	target := spec.at("scaleTargetRef")
	target.at("apiVersion").dropUnless(openShiftGroup+"/v1beta1", "the pool is Remuda's")
	spec.at("maxReplicas").required()
	o.addAutoscaler(o.metadata(o.newNamespace()), target.at("kind").required(), target.at("name").required(), spec.at("minReplicas").int(), spec.at("maxReplicas").int())
}

func (o *object) addAutoscaler(meta metav1.ObjectMeta, kind, name string, low, high int32) *v1beta1.MachineAutoscaler {
	created := &v1beta1.MachineAutoscaler{ObjectMeta: meta, Spec: v1beta1.MachineAutoscalerSpec{
		ScaleTargetRef: v1beta1.ScaleTargetReference{Kind: kind, Name: name}, MinReplicas: low, MaxReplicas: high,
	}}
	if meta.Namespace != v1beta1.SystemNamespace {
		// The old autoscaler grew a pool for the pods of any namespace.
		created.Spec.PodNamespaces = &metav1.LabelSelector{}
	}
	o.add("MachineAutoscaler", created)
	if o.find(groupKind{autoscalingGroup, "ClusterAutoscaler"}, "", "") == nil {
		o.step("Create the ClusterAutoscaler %s, unless there is one. Without it, no pool is autoscaled.", v1beta1.ClusterAutoscalerName)
	}
	return created
}

// autoscalerFromAnnotations converts the bounds that the upstream autoscaler reads from a pool.
func (o *object) autoscalerFromAnnotations() {
	annotations, prefix := o.root.at("metadata.annotations"), o.group+"/cluster-api-autoscaler-node-group-"
	low, high := annotations.entry(prefix+"min-size"), annotations.entry(prefix+"max-size")
	switch {
	case high.empty():
	case slices.ContainsFunc(o.objects, func(other *object) bool {
		return other.groupKind == groupKind{autoscalingGroup, "MachineAutoscaler"} && other.oldNamespace() == o.oldNamespace() &&
			other.root.at("spec.scaleTargetRef.name").text == o.name
	}):
		low.drop("the MachineAutoscaler sets the bounds")
		high.drop("the MachineAutoscaler sets the bounds")
	default:
		o.addAutoscaler(metav1.ObjectMeta{Namespace: o.newNamespace(), Name: o.name}, o.kind, o.name, low.int(), high.int())
	}
}

func (o *object) convertClusterAutoscaler() {
	spec := o.root.at("spec")
	limits, down := spec.at("resourceLimits"), spec.at("scaleDown")
	// Both of these switches are off in OpenShift unless given, and on in Remuda.
	offByDefault := func(f field) v1beta1.AutoscalerSwitch {
		return cmp.Or(enum(f, v1beta1.AutoscalerEnabled, v1beta1.AutoscalerDisabled), v1beta1.AutoscalerDisabled)
	}
	created := &v1beta1.ClusterAutoscaler{ObjectMeta: o.metadata(""), Spec: v1beta1.ClusterAutoscalerSpec{
		ResourceLimits: v1beta1.ResourceLimits{
			Cores: resourceRange(limits.at("cores")), Memory: resourceRange(limits.at("memory")),
			GPUs: each(limits.at("gpus"), func(f field) v1beta1.GPULimit {
				return v1beta1.GPULimit{Type: f.at("type").required(), ResourceRange: orZero(resourceRange(f))}
			}),
		},
		ScaleUp: v1beta1.ScaleUpConfig{NewPodScaleUpDelay: spec.at("scaleUp.newPodScaleUpDelay").duration()},
		ScaleDown: v1beta1.ScaleDownConfig{
			DelayAfterAdd:               down.at("delayAfterAdd").duration(),
			DelayAfterDelete:            down.at("delayAfterDelete").duration(),
			DelayAfterFailure:           down.at("delayAfterFailure").duration(),
			UnneededTime:                down.at("unneededTime").duration(),
			UtilizationThreshold:        down.at("utilizationThreshold").str(),
			CordonNodeBeforeTerminating: offByDefault(down.at("cordonNodeBeforeTerminating")),
		},
		PodPriorityThreshold: spec.at("podPriorityThreshold").intPtr(),
		MaxPodGracePeriod:    spec.at("maxPodGracePeriod").intPtr(),
		MaxNodeProvisionTime: spec.at("maxNodeProvisionTime").duration(),
		Expanders: each(spec.at("expanders"), func(f field) v1beta1.Expander {
			expander := enum(f, v1beta1.ExpanderLeastWaste, v1beta1.ExpanderPriority, v1beta1.ExpanderRandom)
			if expander == v1beta1.ExpanderPriority {
				o.step("Give each MachineAutoscaler a spec.priority, in place of the ConfigMap cluster-autoscaler-priority-expander.")
			}
			return expander
		}),
		BalanceSimilarNodeGroups:    spec.at("balanceSimilarNodeGroups").bool(),
		BalancingIgnoredLabels:      spec.at("balancingIgnoredLabels").strs(),
		IgnoreDaemonsetsUtilization: spec.at("ignoreDaemonsetsUtilization").bool(),
		SkipNodesWithLocalStorage:   spec.at("skipNodesWithLocalStorage").boolPtr(),
		EnforceNodeGroupMinSize:     offByDefault(spec.at("enforceNodeGroupMinSize")),
		StartupTaints:               spec.at("startupTaints").strs(),
		LogVerbosity:                spec.at("logVerbosity").int(),
	}}
	if total := limits.at("maxNodesTotal").int(); total != 0 {
		created.Spec.ResourceLimits.MaxNodesTotal = &total
	}
	if down.present() {
		created.Spec.ScaleDown.Enabled = new(down.at("enabled").bool())
	}
	o.add("ClusterAutoscaler", created)
}

func resourceRange(f field) *v1beta1.ResourceRange {
	if f.empty() {
		f.used = true
		return nil
	}
	f.at("max").required()
	return &v1beta1.ResourceRange{Min: f.at("min").int(), Max: f.at("max").int()}
}
