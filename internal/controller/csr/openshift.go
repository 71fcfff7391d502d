package csr

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// The evidence is that of OpenShift's own approver: https://github.com/openshift/cluster-machine-approver#node-client-csr-approval-workflow
const (
	nodeBootstrapper = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"
	joinWithin       = 2 * time.Hour
	clockSkew        = 10 * time.Second

	// byInternalDNS contains the Machines that may ask as the node bootstrapper, under each such name.
	byInternalDNS framework.MachineIndex = "internalDNS"
)

var bootstrapperGroups = sets.New("system:serviceaccounts:openshift-machine-config-operator", "system:serviceaccounts", "system:authenticated")

// bootstrapNames returns nothing for a Machine that has a token of Remuda's, or that Remuda did not create.
func bootstrapNames(m *v1beta1.Machine) (names []string) {
	if m.Spec.OS.UserDataSecretRef == nil || m.Status.CreateRequestedAt == nil {
		return nil
	}
	for _, address := range m.Status.Addresses {
		if address.Type == corev1.NodeInternalDNS {
			names = append(names, canonical(address.Address))
		}
	}
	// OpenShift lists the instance's own name too, on the clouds that report no other.
	if len(names) == 0 && m.Status.ProvisionedAt != nil {
		return []string{m.Spec.InstanceName}
	}
	return names
}

// judgeBootstrapper denies nothing: OpenShift's approver, or a person, may know the machine.
func (a *approver) judgeBootstrapper(ctx context.Context, csr *request) error {
	name := ""
	if parsed, err := decode(csr); err == nil {
		name = strings.TrimPrefix(parsed.Subject.CommonName, nodeUserPrefix)
	}
	machines := a.env.Machines(byInternalDNS, name)
	if len(machines) == 0 {
		return nil
	}
	m := machines[0]
	rejection := checkBootstrapper(csr, name, m)
	if len(machines) > 1 || slices.ContainsFunc(a.env.Machines(framework.ByNodeName, name), func(other *v1beta1.Machine) bool { return other.UID != m.UID }) {
		rejection = errors.New("another Machine has that name too")
	}
	if rejection == nil {
		if _, err := a.env.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}); err == nil {
			rejection = errors.New("a Node of that name exists")
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	if rejection == nil {
		return a.record(ctx, csr, certificatesv1.CertificateApproved, "the node bootstrapper asks for Machine "+cache.MetaObjectToName(m).String())
	}
	a.explain(csr, m, v1beta1.ReasonClientCertificatePending, rejection)
	return nil
}

func checkBootstrapper(csr *request, name string, m *v1beta1.Machine) error {
	switch age := csr.CreationTimestamp.Sub(m.CreationTimestamp.Time); {
	case !bootstrapperGroups.Equal(sets.New(csr.Spec.Groups...)):
		return errors.New("the requester's groups are not the node bootstrapper's")
	case age < -clockSkew || age > joinWithin:
		return errors.New("the request was not made within two hours of the Machine's creation")
	}
	return checkFirst(csr, name, m)
}
