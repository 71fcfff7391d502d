package registry

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/remuda-io/remuda/pkg/apis/machine/resolve"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func operatingSystemProfileKind() anyKind {
	type profile = *v1beta1.OperatingSystemProfile
	return &kind[profile]{
		resource:   "operatingsystemprofiles",
		shortNames: []string{"rosp", "osp"},
		columns: []column[profile]{
			textColumn("Extends", "The built-in profile to which it adds.", func(p profile) string {
				if p.IsBuiltIn() {
					return "<built in>"
				}
				return p.Spec.Extends
			}),
			versionColumn[profile](),
		},
		validate:      validation.ValidateOperatingSystemProfile,
		prepareUpdate: supersede[profile],
		warnOnUpdate:  withDeadline(warnOfProfileDrift),
	}
}

// CheckProfile is the TemplateCheck that rejects a profile which cannot work with the provider.
func CheckProfile(ctx context.Context, r *Registry, spec *v1beta1.MachineSpec, path *field.Path) ([]string, field.ErrorList) {
	name, path := spec.OS.ProfileName(), path.Child("os", "profile")
	if name == "" {
		return nil, nil
	}
	profile, err := resolve.Profile(name, func(name string) (*v1beta1.OperatingSystemProfile, error) {
		return Find[*v1beta1.OperatingSystemProfile](ctx, r, "", name)
	})
	if err != nil {
		return nil, field.ErrorList{field.InternalError(path, err)}
	}
	if profile == nil {
		warnMissing(ctx, path, "OperatingSystemProfile", name)
	} else if why := validation.Incompatibility(&profile.Spec, spec); why != "" {
		return nil, field.ErrorList{field.Invalid(path, name, why)}
	}
	return nil, nil
}

// CheckFirewall is the TemplateCheck that warns of a public address which the cloud does not filter.
func CheckFirewall(_ context.Context, _ *Registry, spec *v1beta1.MachineSpec, path *field.Path) ([]string, field.ErrorList) {
	if config, ok := spec.Provider.Config().(interface{ PublicWithoutFirewall() bool }); ok && config.PublicWithoutFirewall() {
		return []string{fmt.Sprintf("%s: the instances get public addresses and name no firewall, so anyone can reach their kubelets and NodePorts", path.Child("provider", spec.Provider.Name()))}, nil
	}
	return nil, nil
}

// The minor releases of Kubernetes for which the built-in profiles are written.
const oldestKnownMinor, newestKnownMinor = 31, 37

// maxKubeletLag is how many minor releases a kubelet may be behind the control plane.
const maxKubeletLag = 3

// CheckKubeletVersion is the TemplateCheck that rejects a kubelet newer than the control plane.
func CheckKubeletVersion(ctx context.Context, r *Registry, spec *v1beta1.MachineSpec, path *field.Path) ([]string, field.ErrorList) {
	path = path.Child("kubernetesVersion")
	kubelet, err := version.ParseGeneric(spec.KubernetesVersion)
	if err != nil {
		return nil, nil // validation reports it
	}
	var warnings []string
	if kubelet.Major() != 1 || kubelet.Minor() < oldestKnownMinor || kubelet.Minor() > newestKnownMinor {
		warnings = append(warnings, fmt.Sprintf("%s: this release of Remuda knows Kubernetes 1.%d to 1.%d, and its profiles may not work with %s",
			path, oldestKnownMinor, newestKnownMinor, kubelet))
	}
	// The control plane is upgraded by creating control-plane Machines that are newer than it.
	if spec.Role == v1beta1.RoleControlPlane {
		return warnings, nil
	}
	host, err := r.options.HostVersion(ctx)
	if err != nil {
		return warnings, field.ErrorList{field.InternalError(path, err)}
	}
	switch controlPlane, err := version.ParseGeneric(host); {
	case err != nil:
	case controlPlane.LessThan(kubelet):
		return warnings, field.ErrorList{field.Invalid(path, spec.KubernetesVersion, "a kubelet may not be newer than the control plane, which is "+host+"; upgrade that first")}
	case controlPlane.Minor() > kubelet.Minor()+maxKubeletLag:
		warnings = append(warnings, fmt.Sprintf("%s: Kubernetes supports no kubelet more than %d minor releases older than the control plane, which is %s", path, maxKubeletLag, host))
	}
	return warnings, nil
}
