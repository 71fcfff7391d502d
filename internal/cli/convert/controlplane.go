package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const controlPlaneTemplate = "machines_v1beta1_machine_openshift_io"

var failureDomains = map[string]func(*machine, field) v1beta1.Zone{
	"aws":       (*machine).awsZone,
	"azure":     (*machine).azureZone,
	"gcp":       (*machine).gcpZone,
	"nutanix":   (*machine).nutanixZone,
	"openstack": (*machine).openStackZone,
	"vsphere":   (*machine).vSphereZone,
}

func (o *object) convertControlPlane() {
	spec := o.root.at("spec")
	spec.at("template.machineType").dropUnless(controlPlaneTemplate, "Remuda has one type of template")
	template := spec.at("template").entry(controlPlaneTemplate)
	domains := template.at("failureDomains")
	platform := strings.ToLower(domains.at("platform").str())
	m := o.newMachine(template, platform != "")

	created := &v1beta1.ControlPlaneMachineSet{Spec: v1beta1.ControlPlaneMachineSetSpec{
		State:             v1beta1.ControlPlaneInactive,
		Replicas:          cmp.Or(spec.at("replicas").intPtr(), new(int32(3))),
		MachineNamePrefix: spec.at("machineNamePrefix").str(),
		Strategy:          v1beta1.ControlPlaneStrategy{Type: enum(spec.at("strategy.type"), v1beta1.ControlPlaneRollingUpdate, v1beta1.ControlPlaneOnDelete)},
	}}
	spec.at("state").dropUnless("Inactive", "an Active set replaces the machines of a kubeadm control plane, and needs its PKI; this one is Inactive, and only reports")
	spec.at("selector").drop("the set takes every Machine with the role ControlPlane")

	switch convert := failureDomains[platform]; {
	case platform == "" || m.Spec.Provider.Name() == "":
	case convert == nil || platform != m.Spec.Provider.Name():
		domains.at("platform").fail("has no failure domains for the template's provider, %s", m.Spec.Provider.Name())
	default:
		for i, domain := range domains.entry(platform).list() {
			zone := convert(m, domain)
			if zone.Name == "" || slices.ContainsFunc(created.Spec.Zones, func(other v1beta1.Zone) bool { return other.Name == zone.Name }) {
				zone.Name = fmt.Sprintf("%s-%d", cmp.Or(zone.Name, "zone"), i+1)
			}
			created.Spec.Zones = append(created.Spec.Zones, zone)
		}
		delete(m.Metadata.Labels, zoneLabel)
	}
	created.Spec.Template, created.ObjectMeta = m.finish(), o.metadata(v1beta1.SystemNamespace)
	o.addOwn("ControlPlaneMachineSet", created)
}

// infrastructure returns OpenShift's description of the cluster's platform, if the input has it.
func (m *machine) infrastructure() field { return m.lookUp(infrastructureKind, "", "") }

const addInfrastructure = "add the output of oc get infrastructure cluster -o yaml to the input"

// namedDomain returns the failure domain that a field names, from the Infrastructure.
func (m *machine) namedDomain(platform string, name field) (domain field, found bool) {
	for _, domain := range m.infrastructure().at("spec.platformSpec." + platform + ".failureDomains").list() {
		if domain.at("name").text == name.required() {
			return domain, true
		}
	}
	name.fail("the failure domain is missing from the input; " + addInfrastructure)
	return domain, false
}
