package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// model is what the options say of the Machines to create: a pool's spec, or else one Machine's.
type model struct {
	spec v1beta1.MachineSpec
	pool *v1beta1.PoolSpec
	// name is set for a pool that takes the Machines.
	name  move.Pool
	class *v1beta1.MachineClass
	hosts []v1beta1.Host
}

func (p *plugin) modelFor(ctx context.Context, a adoption) (found model, err error) {
	switch {
	case a.class != "":
		found.spec.ClassName = a.class
	case a.file != "":
		found.spec, err = readMachineSpec(a.file)
	default:
		found, err = p.modelLike(ctx, a)
	}
	if err == nil && found.spec.ClassName != "" {
		found.class, err = p.remuda.MachineClasses().Get(ctx, found.spec.ClassName, metav1.GetOptions{})
	}
	if err != nil {
		return found, err
	}
	hosts, err := p.remuda.Hosts().List(ctx, metav1.ListOptions{})
	if err == nil {
		found.hosts = hosts.Items
	} else if !apierrors.IsForbidden(err) {
		return found, err
	}
	return found, nil
}

func (o model) hasHosts(account string) bool {
	return slices.ContainsFunc(o.hosts, func(host v1beta1.Host) bool { return host.Spec.Account == account })
}

// hostOf goes by the Node's addresses, since deleting the Machine will power that Host off or reset it.
func (o model) hostOf(node *corev1.Node, account string) (providerID, key string, _ error) {
	hosts := slices.DeleteFunc(slices.Clone(o.hosts), func(host v1beta1.Host) bool {
		return host.Spec.Account != account || !slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool {
			return slices.Contains(host.Spec.Addresses, address.Address)
		})
	})
	if len(hosts) != 1 {
		return "", "", fmt.Errorf("%d Hosts of the account %s have an address of the Node %s; create exactly one", len(hosts), account, node.Name)
	}
	provider := &o.spec.Provider
	if o.class != nil {
		provider = &o.class.Spec.Provider
	}
	prefix := strings.ToLower(provider.Name()) + "://" + hosts[0].Name + "/"
	// A Node that has been Remuda's before keeps its providerID, which ends in the key.
	key, returns := strings.CutPrefix(node.Spec.ProviderID, prefix)
	if !returns {
		key = rand.String(keyLength)
	}
	return prefix + key, key, nil
}

const keyLength = 20

func (p *plugin) modelLike(ctx context.Context, a adoption) (found model, err error) {
	kinds := []kind{machineKind, deploymentKind, setKind}
	if a.into != "" {
		kinds = kinds[1:]
	}
	k, name, err := p.find(ctx, cmp.Or(a.into, a.like), kinds...)
	if err != nil {
		return found, err
	}
	if a.into != "" {
		found.name = move.Pool{Deployment: k == deploymentKind, Name: name}
	}
	if k != machineKind {
		if found.pool, err = p.poolSpec(ctx, k, name); err == nil {
			found.spec = found.pool.Template.Spec
		}
		return found, err
	}
	m, err := p.remuda.Machines(p.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return found, err
	}
	if found.spec = m.Spec; m.Spec.ClassName != "" {
		found.spec = v1beta1.MachineSpec{ClassName: m.Spec.ClassName, Zone: m.Spec.Zone, Role: m.Spec.Role, Node: m.Spec.Node}
	} else if a.zone != "" && a.zone != m.Spec.Zone {
		return found, fmt.Errorf("the Machine %s has no settings for the zone %s; name its pool, or a Machine in that zone", name, a.zone)
	}
	return found, nil
}

// machineFor returns a Machine without a name or an instance.
func (o model) machineFor(node *corev1.Node, zone string) (*v1beta1.Machine, error) {
	m := &v1beta1.Machine{Spec: *o.spec.DeepCopy()}
	if o.pool == nil {
		m.Spec.Zone = cmp.Or(zone, m.Spec.Zone)
		return m, nil
	}
	at, err := placementOf(o.pool, node, zone)
	if rollout.Place(m, o.pool, at); o.name.Name == "" {
		m.Annotations = nil
	} else {
		m.Labels = o.pool.Template.Metadata.Labels
	}
	return m, err
}

func (o model) accountOf(spec *v1beta1.MachineSpec) string {
	if spec.Account == "" && o.class != nil {
		return o.class.Spec.Variants().AccountIn(spec.Zone, o.class.Spec.Account)
	}
	return spec.Account
}

func readMachineSpec(file string) (v1beta1.MachineSpec, error) {
	var m v1beta1.Machine
	content, err := os.ReadFile(file)
	if err == nil {
		err = yaml.UnmarshalStrict(content, &m)
	}
	if err != nil {
		return m.Spec, fmt.Errorf("reading a Machine from %s: %w", file, err)
	}
	return m.Spec, nil
}
