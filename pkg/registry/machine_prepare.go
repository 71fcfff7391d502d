package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/pkg/apis/machine/meaning"
	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/summary"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

const (
	keyLength = 20
	// suffixAlphabet has no vowels, so that a name spells no word.
	suffixAlphabet = "bcdfghjklmnpqrstvwxz2456789"
	suffixLength   = 8
	maxNameLength  = 63
)

// prepareMachine makes a new Machine self-contained, and gives it its identity.
func prepareMachine(ctx context.Context, r *Registry, m *v1beta1.Machine) error {
	class, err := resolveClass(ctx, r, m)
	if err != nil {
		return err
	}
	var region string
	if m.Spec.Account != "" {
		account, err := Find[*v1beta1.CloudAccount](ctx, r, "", m.Spec.Account)
		if err != nil {
			return err
		}
		if account != nil {
			region = account.Spec.Region
		}
	}
	if err := resolveImage(ctx, r, m, region); err != nil {
		return err
	}

	restore(&m.Spec.Key, strings.ToLower(rand.Text()[:keyLength]))
	if ctx.Value(generatedName{}) != nil {
		m.Name = instanceName(m.GenerateName, &m.Spec)
	}
	restore(&m.Spec.InstanceName, instanceName(m.Name, &m.Spec))
	addFinalizer(m, v1beta1.MachineFinalizer)

	if class != nil {
		m.Status.ClassNode = *class.Spec.Node.DeepCopy()
	}
	instance := m.Spec.Provider.Summary()
	m.Status.InstanceType = instance.InstanceType
	m.Status.Region = cmp.Or(instance.Region, region)
	if m.Status.Zone = instance.Zone; m.Status.Zone == "" && m.Spec.Zone != "" {
		zones, err := r.zonesOf(ctx, m, class)
		if err != nil {
			return err
		}
		if !resolve.OnlyAName(zones, m.Spec.Zone) {
			m.Status.Zone = m.Spec.Zone
		}
	}
	labelPlacement(m)
	m.Status.Capacity = resolve.Capacity(&m.Spec, class)
	m.Status.Phase = m.Phase()
	return nil
}

func labelPlacement(m *v1beta1.Machine) {
	for label, value := range map[string]string{v1beta1.SizeLabel: m.Spec.Size, v1beta1.ZoneLabel: cmp.Or(m.Spec.Zone, m.Status.Zone)} {
		if value != "" && len(content.IsLabelValue(value)) == 0 {
			metav1.SetMetaDataLabel(&m.ObjectMeta, label, value)
		}
	}
}

// zonesOf returns the zones among which a Machine was placed, if its class or its set has any.
func (r *Registry) zonesOf(ctx context.Context, m *v1beta1.Machine, class *v1beta1.MachineClass) ([]v1beta1.Zone, error) {
	if class != nil {
		return class.Spec.Zones, nil
	}
	if !ownedByPool(m) {
		return nil, nil
	}
	set, err := Find[*v1beta1.MachineSet](ctx, r, request.NamespaceValue(ctx), metav1.GetControllerOfNoCopy(m).Name)
	if set == nil {
		return nil, err
	}
	return set.Spec.Zones, nil
}

// resolveClass copies the class into the spec, and returns it. A Machine from a dump or a backup has
// a key and is resolved already; it keeps what it was created with, even if the class has changed or gone.
func resolveClass(ctx context.Context, r *Registry, m *v1beta1.Machine) (*v1beta1.MachineClass, error) {
	if m.Spec.ClassName == "" {
		return nil, nil
	}
	class, err := Find[*v1beta1.MachineClass](ctx, r, "", m.Spec.ClassName)
	if err != nil || (m.Spec.Key != "" && m.Spec.Account != "") {
		return class, err
	}
	if errs := validation.ValidateClassOnly(&m.Spec, specPath); len(errs) > 0 {
		return nil, invalid(m, errs...)
	}
	if class == nil {
		return nil, invalid(m, field.NotFound(specPath.Child("className"), m.Spec.ClassName))
	}
	// A pool's template keeps the version that it was given once, so only a Machine on its own means what it says.
	if imposed := resolve.ClassVersion(&m.Spec, class); imposed != "" && imposed != m.Spec.KubernetesVersion && metav1.GetControllerOfNoCopy(m) == nil {
		return nil, invalid(m, field.Invalid(specPath.Child("kubernetesVersion"), m.Spec.KubernetesVersion, "must be absent or "+imposed+", the version of the MachineClass"))
	}
	class = resolve.VersionFor(m, class, time.Now())
	if m.Spec.Role != v1beta1.RoleControlPlane && m.Spec.ProviderID == "" {
		restore(&m.Spec.Size, class.Spec.Variants().First().Size)
	}
	resolved, err := resolve.Class(&m.Spec, class, request.NamespaceValue(ctx))
	if err != nil {
		return nil, asInvalid(m, err)
	}
	m.Spec = *resolved
	return class, nil
}

// resolveImage puts the BootImage's current image into the provider, unless the Machine comes from a dump.
func resolveImage(ctx context.Context, r *Registry, m *v1beta1.Machine, accountRegion string) error {
	name := m.Spec.OS.BootImage
	if name == "" || (m.Spec.Key != "" && m.Spec.Provider.Summary().Image != "") {
		return nil
	}
	image, err := Find[*v1beta1.BootImage](ctx, r, "", name)
	if err != nil {
		return err
	}
	if image == nil {
		return invalid(m, field.NotFound(specPath.Child("os", "bootImage"), name))
	}
	resolved, err := resolve.Image(&m.Spec, resolve.VersionFor(m, image, time.Now()), accountRegion)
	if err != nil {
		return asInvalid(m, err)
	}
	m.Spec = *resolved
	return nil
}

func asInvalid(m *v1beta1.Machine, err error) error {
	if fieldErr, ok := errors.AsType[*field.Error](err); ok {
		return invalid(m, fieldErr)
	}
	return err
}

// instanceName returns a DNS label that starts with a letter, as some clouds demand, and ends in
// characters derived from the key. It returns a name of that form unchanged.
func instanceName(name string, spec *v1beta1.MachineSpec) string {
	limit := cmp.Or(spec.Provider.Capabilities().MaxInstanceName, maxNameLength)
	sum := sha256.Sum256([]byte(spec.Key))
	suffix := []byte("-")
	for _, b := range sum[:suffixLength] {
		suffix = append(suffix, suffixAlphabet[int(b)%len(suffixAlphabet)])
	}
	stem := strings.ReplaceAll(strings.TrimSuffix(name, string(suffix)), ".", "-")
	if spec.Provider.Capabilities().SingleHyphens {
		stem = strings.Join(strings.FieldsFunc(stem, func(r rune) bool { return r == '-' }), "-")
	}
	if stem == "" || stem[0] < 'a' || stem[0] > 'z' {
		stem = "m" + stem
	}
	return strings.TrimRight(stem[:min(len(stem), limit-len(suffix))], "-") + string(suffix)
}

// restoreMachineFields makes an update with the Machine's original file change nothing.
func restoreMachineFields(m, old *v1beta1.Machine) {
	spec, was := &m.Spec, old.Spec.DeepCopy()
	restore(&spec.Key, was.Key)
	restore(&spec.InstanceName, was.InstanceName)
	restore(&spec.ProviderID, was.ProviderID)
	if spec.ClassName != "" {
		restore(&spec.Size, was.Size)
		restore(&spec.Account, was.Account)
		restore(&spec.Provider, was.Provider)
		if equality.Semantic.DeepEqual(spec.OS, v1beta1.OSSpec{}) {
			spec.OS = was.OS
		}
	}
	if config, ok := spec.Provider.Config().(v1beta1.ImageConfig); ok && spec.OS.BootImage != "" && !meaning.Equal(spec.Provider, was.Provider) {
		// As on create, the BootImage overrules the provider's own image.
		config.SetImage(was.Provider.Summary().Image)
	}
	spec.Node = resolve.Node(spec.Node, was)
	labelPlacement(m)
	if old.DeletionTimestamp == nil {
		addFinalizer(m, v1beta1.MachineFinalizer)
	}
}

// prepareMachineStatus leaves the generation alone when it sets spec.providerID, or the controller
// would need one more write to catch up with it.
func prepareMachineStatus(m, old *v1beta1.Machine) {
	restore(&m.Status.ProviderID, old.Status.ProviderID)
	restore(&m.Spec.ProviderID, m.Status.ProviderID)
	if m.Status.Capacity == nil {
		m.Status.Capacity = old.Status.Capacity.DeepCopy()
	}
	m.Status.Phase = m.Phase()
	labelPlacement(m)
	summary.Machine(m)
}

// prepareMachineDeletion records a cause for a deletion that the gate has not granted, in the write that starts it.
func prepareMachineDeletion(ctx context.Context, r *Registry, m *v1beta1.Machine) {
	m.Status.Phase = v1beta1.PhaseDeleting
	meta.RemoveStatusCondition(&m.Status.Conditions, v1beta1.ConditionDisruptionBlocked)
	if !m.DeletionGranted() {
		origin := r.originOfDeletion(ctx, m)
		m.Status.Disruption = &v1beta1.Disruption{
			Cause: v1beta1.DisruptionDelete, Action: v1beta1.ActionDelete, RequestedBy: origin.RequestedBy, Message: origin.Message, GrantedAt: metav1.Now(),
		}
	}
	m.Record(v1beta1.HistoryDelete, time.Now(), m.Status.Disruption.Origin())
}
