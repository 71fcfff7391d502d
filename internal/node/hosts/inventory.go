// Package hosts gives providers an account's Host objects.
package hosts

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const joinCommandKey = "command"

func joinSecretName(instanceName string) string { return "join-" + instanceName }

// ShowJoinCommand returns the shell command that prints the join command of a Machine's instance.
func ShowJoinCommand(instanceName string) string {
	return fmt.Sprintf("kubectl -n %s get secret %s -o jsonpath='{.data.%s}' | base64 -d", v1beta1.SystemNamespace, joinSecretName(instanceName), joinCommandKey)
}

type inventory struct {
	env     *framework.Env
	account string
}

// Of returns a function that gives each account's Hosts.
func Of(env *framework.Env) func(account string) cloud.Hosts {
	return func(account string) cloud.Hosts { return inventory{env, account} }
}

// List compensates for a restore, which can lose claims: it puts back those that Machines vouch for, and
// shows a free Host as unclaimable while a Node has its address.
func (i inventory) List(ctx context.Context) ([]v1beta1.Host, error) {
	list, err := i.env.Remuda.MachineV1beta1().Hosts().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.account", i.account).String()})
	if err != nil {
		return nil, fmt.Errorf("listing Hosts: %w", err)
	}
	machines, inUse := i.env.Machines(framework.ByAccount, i.account), i.nodeAddresses()
	for index := range list.Items {
		host := &list.Items[index]
		if host.Status.Claim != nil {
			continue
		}
		// The claim of a Machine that is leaving may have just been freed.
		if at := slices.IndexFunc(machines, func(m *v1beta1.Machine) bool {
			return m.DeletionTimestamp == nil && m.Status.FailureReason == "" && m.Spec.ProviderID == cloud.HostProviderID(m.Spec.Provider.Name(), host.Name, m.Spec.Key)
		}); at >= 0 {
			if err := i.reclaim(ctx, host, machines[at]); err != nil {
				return nil, err
			}
		}
		host.Spec.Unclaimable = host.Spec.Unclaimable || inUse.HasAny(host.Spec.Addresses...)
	}
	return list.Items, nil
}

func (i inventory) reclaim(ctx context.Context, host *v1beta1.Host, m *v1beta1.Machine) error {
	return i.SetClaim(ctx, host, &v1beta1.HostClaim{
		Installation: i.env.Installation().ID, Key: m.Spec.Key, Machine: m.Namespace + "/" + m.Name, InstanceName: m.Spec.InstanceName, Started: true,
	})
}

func (i inventory) nodeAddresses() sets.Set[string] {
	addresses := sets.New[string]()
	nodes, _ := i.env.KubeInformers.Core().V1().Nodes().Lister().List(labels.Everything()) // listing a cache cannot fail
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			addresses.Insert(address.Address)
		}
	}
	return addresses
}

func (i inventory) SetClaim(ctx context.Context, host *v1beta1.Host, claim *v1beta1.HostClaim) error {
	changed := host.DeepCopy()
	changed.Status.Claim = claim
	changed, err := patch.Status(ctx, i.env.Remuda.MachineV1beta1().Hosts(), host, changed)
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return cloud.ErrHostChanged
	case err != nil:
		return fmt.Errorf("writing the claim on the Host %s: %w", host.Name, err)
	}
	*host = *changed
	return nil
}

func (i inventory) OfferJoinCommand(ctx context.Context, host *v1beta1.Host, command string) error {
	secrets, name := i.env.Kube.CoreV1().Secrets(v1beta1.SystemNamespace), joinSecretName(host.Status.Claim.InstanceName)
	if err := secrets.Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if command == "" {
		if host.Spec.SSH == nil && host.Status.Claim.Started {
			i.tell(host, v1beta1.ReasonResetByHand, "Remuda cannot log in to the Host %s; run /opt/remuda/reset on it as root", host.Name)
		}
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{joinCommandKey: command}}
	if _, err := secrets.Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	i.tell(host, v1beta1.ReasonJoinCommandReady, "On the Host %s, run what this prints: %s", host.Name, ShowJoinCommand(host.Status.Claim.InstanceName))
	return nil
}

// tell records an event on the Machine that has claimed a Host.
func (i inventory) tell(host *v1beta1.Host, reason, format string, args ...any) {
	for _, m := range i.env.Machines(framework.ByKey, host.Status.Claim.Key) {
		i.env.Recorder.Eventf(m, corev1.EventTypeNormal, reason, format, args...)
	}
}
