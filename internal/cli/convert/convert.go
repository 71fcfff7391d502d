// Package convert turns the manifests of OpenShift's Machine API, Kubermatic's machine-controller, Cluster API
// and Karpenter into Remuda's. It needs no cluster, and reads nothing of a Secret.
package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// File is one input.
type File struct {
	Name string
	Data []byte
}

// Options steer a conversion.
type Options struct {
	// Adopt has the Machines take over their instances, in place of creating new ones.
	Adopt bool
	// Namespace is for all but the control plane. If it is empty, what was in an old system's own
	// namespace goes to Remuda's, and the rest stays where it was.
	Namespace string
	// Account names a CloudAccount that exists, in place of the one that would be created.
	Account string
	// Live says that the input was read from a cluster. Notes on Machines and on bookkeeping are then left out.
	Live bool
}

// Object is an object of Remuda's API.
type Object interface {
	metav1.Object
	runtime.Object
}

// Result is the outcome of a conversion.
type Result struct {
	// Objects are in the order in which to apply them. An input with an error has none. When adopting,
	// any error leaves none at all, since a pool without one of its Machines would create another.
	Objects  []Object
	Messages []Message
	// Steps are what the user has to do, in order. One may run over several lines.
	Steps []string
	// HandOver follows the Steps of an adoption that is made by hand.
	HandOver []string
	// Copies would do those of the Steps that create Secrets. Some contain a credential.
	Copies []Copy
}

// Failed reports whether something could not be converted.
func (r *Result) Failed() bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return m.Severity == Error })
}

// The API groups of the old systems.
const (
	openShiftGroup   = "machine.openshift.io"
	autoscalingGroup = "autoscaling.openshift.io"
	kubermaticGroup  = "cluster.k8s.io"

	clusterAPIGroup     = "cluster.x-k8s.io"
	infrastructureGroup = "infrastructure." + clusterAPIGroup
	bootstrapGroup      = "bootstrap." + clusterAPIGroup
	controlPlaneGroup   = "controlplane." + clusterAPIGroup

	karpenterGroup    = "karpenter.sh"
	karpenterAWSGroup = "karpenter.k8s.aws"
)

const systems = "OpenShift, Kubermatic, Cluster API or Karpenter"

type groupKind struct{ group, kind string }

var conversions = map[groupKind]func(*object){
	{openShiftGroup, "Machine"}:                (*object).convertMachine,
	{openShiftGroup, "MachineSet"}:             (*object).convertSet,
	{openShiftGroup, "MachineHealthCheck"}:     (*object).convertHealthCheck,
	{openShiftGroup, "ControlPlaneMachineSet"}: (*object).convertControlPlane,
	{autoscalingGroup, "ClusterAutoscaler"}:    (*object).convertClusterAutoscaler,
	{autoscalingGroup, "MachineAutoscaler"}:    (*object).convertMachineAutoscaler,
	{kubermaticGroup, "Machine"}:               (*object).convertMachine,
	{kubermaticGroup, "MachineSet"}:            (*object).convertSet,
	{kubermaticGroup, "MachineDeployment"}:     (*object).convertDeployment,
	{clusterAPIGroup, "Machine"}:               (*object).convertMachine,
	{clusterAPIGroup, "MachineSet"}:            (*object).convertSet,
	{clusterAPIGroup, "MachineDeployment"}:     (*object).convertDeployment,
	{clusterAPIGroup, "MachineHealthCheck"}:    (*object).convertHealthCheck,
	{clusterAPIGroup, "MachinePool"}:           (*object).rejectMachinePool,
	{controlPlaneGroup, "KubeadmControlPlane"}: (*object).convertKubeadmControlPlane,
	nodePoolKind:  (*object).convertNodePool,
	nodeClaimKind: (*object).convertNodeClaim,
}

// The kinds that are not converted, but contain values that others refer to.
var (
	infrastructureKind = groupKind{"config.openshift.io", "Infrastructure"}
	configMapKind      = groupKind{"", "ConfigMap"}
	nodeKind           = groupKind{"", "Node"}
)

// applyOrder puts Machines before their pools, which would otherwise start to create them.
var applyOrder = []string{
	"CloudAccount", "IPPool", "Machine", "MachineSet", "MachineDeployment",
	"ControlPlaneMachineSet", "MachineHealthCheck", "MachineAutoscaler", "ClusterAutoscaler",
}

// converter contains what the objects of one conversion share.
type converter struct {
	Options
	objects  []*object
	accounts []*account
}

// object is one object of the input, and what becomes of it.
type object struct {
	*converter
	groupKind
	file, namespace, name string
	root                  field

	// created is its own conversion, and then what that needs.
	created  []Object
	account  *account
	steps    []string
	copies   []Copy
	messages []Message
	faulty   map[string]bool
}

// Convert converts the files together, since their objects may refer to each other.
func Convert(files []File, options Options) *Result {
	c, result := &converter{Options: options}, &Result{}
	for _, file := range files {
		documents, err := parse(file.Data)
		if err != nil {
			result.Messages = append(result.Messages, Message{Severity: Error, File: file.Name, Text: err.Error()})
		}
		for _, document := range documents {
			c.collect(file.Name, document, groupKind{})
		}
	}
	// A NodeClaim is made from its converted pool.
	for _, claims := range []bool{false, true} {
		for _, o := range c.objects {
			if (o.groupKind == nodeClaimKind) == claims {
				o.convert()
			}
		}
	}
	c.skipRepeats()
	if c.Adopt {
		c.joinPools()
	}

	for _, o := range c.objects {
		result.Messages = append(result.Messages, slices.DeleteFunc(o.messages, o.routine)...)
	}
	if c.Adopt && result.Failed() {
		return result
	}
	c.assemble(result)
	if len(result.Objects) == 0 && !result.Failed() {
		result.Messages = append(result.Messages, Message{Severity: Error, Text: "the input contains no machine object of " + systems})
	}
	return result
}

// collect adds the objects of a document. The items of a typed list, as an API server sends it, take their kind from it.
func (c *converter) collect(file string, document *node, implied groupKind) {
	if document.shape == null {
		return
	}
	o := &object{converter: c, file: file, groupKind: implied, faulty: map[string]bool{}}
	o.root = field{node: document, of: o}
	if document.shape == sequence {
		for _, item := range document.children {
			c.collect(file, item, implied)
		}
		return
	}
	if version := o.root.at("apiVersion").raw(); strings.Contains(version, "/") {
		o.group, _, _ = strings.Cut(strings.TrimSpace(version), "/")
	}
	o.kind = cmp.Or(strings.TrimSpace(o.root.at("kind").raw()), o.kind)
	if itemKind, isList := strings.CutSuffix(o.kind, "List"); isList && o.root.at("items").shape == sequence {
		c.collect(file, o.root.at("items").node, groupKind{o.group, itemKind})
		return
	}
	if o.groupKind == (groupKind{"template.openshift.io", "Template"}) {
		c.collect(file, o.root.at("objects").node, groupKind{})
		return
	}
	o.namespace, o.name = o.root.at("metadata.namespace").text, o.root.at("metadata.name").text
	c.objects = append(c.objects, o)
}

func (o *object) convert() {
	convert := conversions[o.groupKind]
	switch {
	case o.failed():
	case convert != nil:
		convert(o)
		if !o.failed() {
			o.validate()
		}
		// After a failure, parts may be unread for no other reason than that.
		if !o.failed() {
			o.root.reportUnused()
		}
	case o.kind == "" && (o.root.at("spec").present() || o.root.at("metadata").present() || o.root.at("items").present()):
		o.root.at("kind").fail("is missing")
	case o.group == "" && slices.Contains(applyOrder, o.kind):
		o.root.at("apiVersion").fail("is missing, or names no API group")
	case o.group == openShiftGroup || o.group == autoscalingGroup:
		o.root.at("kind").fail("is no kind that Remuda converts")
	case slices.Contains([]groupKind{infrastructureKind, configMapKind, nodeKind, clusterKind}, o.groupKind),
		slices.Contains([]string{infrastructureGroup, bootstrapGroup, karpenterAWSGroup}, o.group):
		o.root.note("not converted: only read where another object refers to it")
	default:
		o.root.note("not converted: it is no machine object of " + systems)
	}
}

// routine reports whether a message would only clutter the plan of a migration.
func (o *object) routine(m Message) bool {
	return o.Live && m.Severity == Note && (len(o.created) == 0 || kindOf(o.created[0]) == "Machine" || strings.HasSuffix(m.Text, oldRecord))
}

// add gives an object its kind, and makes it part of the result.
func (o *object) add(kind string, created Object) {
	created.GetObjectKind().SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind(kind))
	o.created = append(o.created, created)
}

func kindOf(created Object) string { return created.GetObjectKind().GroupVersionKind().Kind }

func (o *object) step(format string, args ...any) {
	o.steps = append(o.steps, fmt.Sprintf(format, args...))
}

// find returns another object of the input. An empty name matches any.
func (c *converter) find(kind groupKind, namespace, name string) *object {
	for _, other := range c.objects {
		if other.groupKind == kind && (name == "" || other.name == name) && (other.namespace == namespace || other.namespace == "") {
			return other
		}
	}
	return nil
}

// lookUp returns the root of another object, or an absent field. Messages about it go to o.
func (o *object) lookUp(kind groupKind, namespace, name string) field {
	if other := o.find(kind, namespace, name); other != nil {
		return field{node: other.root.node, path: "(" + other.title() + ")", of: o}
	}
	return field{node: &node{}, of: o}
}

// skipRepeats keeps one object from overwriting another when they are applied.
func (c *converter) skipRepeats() {
	first := map[[3]string]*object{}
	for _, o := range c.objects {
		if o.failed() || len(o.created) == 0 || o.created[0].GetName() == "" {
			continue
		}
		key := [3]string{kindOf(o.created[0]), o.created[0].GetNamespace(), o.created[0].GetName()}
		switch earlier := first[key]; {
		case earlier == nil:
			first[key] = o
		case equality.Semantic.DeepEqual(earlier.created, o.created):
			o.root.note("not converted again: it repeats the object at %s:%d", earlier.file, earlier.root.line)
			o.created = nil
		default:
			o.root.at("metadata.name").fail("is also the name of a different object at %s:%d", earlier.file, earlier.root.line)
		}
	}
}

func (c *converter) assemble(result *Result) {
	converted := slices.DeleteFunc(slices.Clone(c.objects), func(o *object) bool { return o.failed() || len(o.created) == 0 })
	for _, a := range c.accounts {
		users := slices.DeleteFunc(slices.Clone(converted), func(o *object) bool { return o.account != a })
		if c.Account == "" && len(users) > 0 {
			result.Objects = append(result.Objects, a.object())
			result.Steps = append(result.Steps, a.steps()...)
			result.Copies = append(result.Copies, a.copiesFor(users)...)
		}
	}
	for _, o := range converted {
		result.Objects, result.Copies = append(result.Objects, o.created...), append(result.Copies, o.copies...)
		for _, step := range o.steps {
			if !slices.Contains(result.Steps, step) {
				result.Steps = append(result.Steps, step)
			}
		}
	}
	slices.SortStableFunc(result.Objects, func(a, b Object) int {
		return slices.Index(applyOrder, kindOf(a)) - slices.Index(applyOrder, kindOf(b))
	})
	if c.Adopt && len(converted) > 0 {
		result.HandOver = handOver(converted)
	}
}
