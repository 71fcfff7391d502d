package convert

import "testing"

func TestUserDataIsCopiedOnlyFromTheObjectsOwnNamespace(t *testing.T) {
	for namespace, allowed := range map[string]bool{"team-a": true, "kube-system": false} {
		result := run(`{apiVersion: machine.openshift.io/v1beta1, kind: Machine, metadata: {name: m, namespace: team-a}, spec: {providerSpec: {value: {
  kind: AWSMachineProviderConfig, instanceType: m6i.large, ami: {id: ami-1}, placement: {region: eu-west-1},
  userDataSecret: {name: join, namespace: `+namespace+`}}}}}`, Options{Namespace: "team-b"})
		copied := false
		for _, c := range result.Copies {
			copied = copied || c.From.String() == namespace+"/join"
		}
		if copied != allowed || result.Failed() {
			t.Errorf("from %s, the copies are %v:\n%s", namespace, result.Copies, printAdvice(result))
		}
	}
}
