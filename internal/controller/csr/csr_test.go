package csr

import (
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

const (
	ownIP     = "{type: InternalIP, address: 192.0.2.5}"
	ownName   = "{type: Hostname, address: own}"
	anotherIP = "{type: InternalIP, address: 192.0.2.6}"
)

func linkedMachine(node, addresses string) *v1beta1.Machine {
	return fc.Make[v1beta1.Machine]("team/"+node, "spec: {key: %[1]s, instanceName: %[1]s}, status: {nodeRef: {name: %[1]s, uid: uid-%[1]s}, addresses: [%[2]s]}", node, addresses)
}

// contest has the Node "own" ask for its name and address, both of which the Node "other" lists.
func contest(c *fc.Cluster, objects ...fc.Object) (approved func() bool) {
	csr := requestFor(c.T, "own", certificatesv1.UsageServerAuth, "own", "192.0.2.5")
	csr.Name, csr.Spec.Username, csr.Spec.SignerName = "serving", nodeUserPrefix+"own", certificatesv1.KubeletServingSignerName
	c.Put(csr, linkedMachine("own", ownIP), fc.Make[corev1.Node]("own", ""),
		fc.Make[corev1.Node]("other", "status: {addresses: [%s, %s, %s]}", anotherIP, ownIP, ownName))
	c.Put(objects...)
	c.Run(New(c.Env))
	return func() bool {
		decided, err := c.Kube.CertificatesV1().CertificateSigningRequests().Get(c.T.Context(), csr.Name, metav1.GetOptions{})
		c.Must(err)
		return !pending(decided)
	}
}

func TestAnotherNodesWordCountsOnlyWhereNothingContradictsIt(t *testing.T) {
	claim := func(fields string) fc.Object {
		return fc.Make[v1beta1.IPClaim]("192.0.2.5", "spec: {address: 192.0.2.5, %s}", fields)
	}
	both := linkedMachine("other", anotherIP+","+ownIP)
	balancer := fc.Make[corev1.Service]("shop/web", "status: {loadBalancer: {ingress: [{ip: 192.0.2.5}]}}")
	for name, tc := range map[string]struct {
		objects []fc.Object
		want    bool
	}{
		"its cloud reports neither":      {[]fc.Object{linkedMachine("other", anotherIP)}, true},
		"its cloud repeats the name":     {[]fc.Object{linkedMachine("other", anotherIP+","+ownName)}, true},
		"its cloud repeats the address":  {[]fc.Object{both}, false},
		"its cloud knows no address":     {[]fc.Object{linkedMachine("other", "{type: Hostname, address: other}")}, false},
		"it has no Machine":              {nil, false},
		"an IPPool gave the address":     {[]fc.Object{both, claim("key: own")}, true},
		"an IPPool gave it to the other": {[]fc.Object{both, claim("key: other")}, false},
		"the address was given back":     {[]fc.Object{both, claim("key: own, freedAt: '2020-01-01T00:00:00Z'")}, false},
		"a load balancer has it":         {[]fc.Object{linkedMachine("other", anotherIP), balancer}, false},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			if got := contest(c, tc.objects...)(); got != tc.want {
				t.Errorf("approved is %t, with the events %q", got, c.Events())
			}
		})
	}
	fc.Test(t, "its cloud contradicts it later", func(t *testing.T, c *fc.Cluster) {
		approved := contest(c, both)
		c.Put(linkedMachine("other", anotherIP))
		if c.Settle(); !approved() {
			t.Error("the request stays pending")
		}
	})
}
