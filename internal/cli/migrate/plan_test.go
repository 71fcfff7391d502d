package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/internal/cli/convert"
)

func TestATenantsObjectGetsOnlyTheCredentialsOfItsNamespace(t *testing.T) {
	const (
		openShift = `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: m, namespace: %s}, spec: {providerSpec: {value: {
  kind: AWSMachineProviderConfig, instanceType: m6i.large, ami: {id: ami-1}, placement: {region: eu-west-1},
  userDataSecret: {name: cloud}, credentialsSecret: {name: cloud, namespace: %s}}}}}`
		kubermatic = `{apiVersion: cluster.k8s.io/v1alpha1, kind: Machine, metadata: {name: m, namespace: %s}, spec: {versions: {kubelet: 1.31.4},
  providerSpec: {value: {operatingSystem: ubuntu, cloudProvider: hetzner, cloudProviderSpec: {
    serverType: cx22, location: fsn1, image: ubuntu-24.04, token: {secretKeyRef: {name: cloud, key: token, namespace: %s}}}}}}}`
		capv = `[{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: m, namespace: %[1]s}, spec: {clusterName: lab, version: v1.31.4,
  bootstrap: {configRef: {kind: KubeadmConfig, name: m}}, infrastructureRef: {kind: VSphereMachine, name: m}}},
 {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab, namespace: %[1]s}, spec: {infrastructureRef: {kind: VSphereCluster, name: lab}}},
 {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfig, metadata: {name: m, namespace: %[1]s}, spec: {}},
 {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, metadata: {name: m, namespace: %[1]s},
  spec: {datacenter: DC0, datastore: LocalDS_0, resourcePool: /DC0/host/DC0_C0/Resources, template: ubuntu, numCPUs: 4, memoryMiB: 16384}},
 {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereCluster, metadata: {name: lab, namespace: %[1]s},
  spec: {server: vcenter.example.com, identityRef: {kind: Secret, name: cloud, namespace: %[2]s}}}]`
	)
	for name, tc := range map[string]struct {
		manifest, object, secret string
		allowed                  bool
	}{
		"OpenShift, its own":             {openShift, "team", "team", true},
		"OpenShift, another's":           {openShift, "team", "openshift-machine-api", false},
		"OpenShift, an administrator's":  {openShift, "openshift-machine-api", "vault", true},
		"Kubermatic, its own":            {kubermatic, "team", "team", true},
		"Kubermatic, another's":          {kubermatic, "team", "kube-system", false},
		"Kubermatic, an administrator's": {kubermatic, "kube-system", "vault", true},
		"Cluster API, its own":           {capv, "team", "team", true},
		"Cluster API, another's":         {capv, "team", "vault", false},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert.Convert([]convert.File{{Data: fmt.Appendf(nil, tc.manifest, tc.object, tc.secret)}}, convert.Options{Namespace: tc.object})
			if result.Failed() {
				t.Fatal(result.Messages)
			}
			found := strings.Join(obstacles([]item{object(t, "MachineSet", "web", "", "", "")}, result, nil), "\n")
			if len(result.Copies) == 0 || strings.Contains(found, "outside its namespace") == tc.allowed {
				t.Errorf("the copies %v have the obstacles %q", result.Copies, found)
			}
		})
	}
}
